// The AVX2 table, and its kernels over plain vectors.
#include "kernels/avx2/avx2.h"

// Lanes past the end read as zero and are not written.
INLINE __m256 load_some(const float *x, size_t count) {
    return count >= 8 ? _mm256_loadu_ps(x) : _mm256_maskload_ps(x, first_lanes((int)count));
}

INLINE void store_some(float *out, size_t count, __m256 x) {
    if (count >= 8)
        _mm256_storeu_ps(out, x);
    else
        _mm256_maskstore_ps(out, first_lanes((int)count), x);
}

INLINE __m256 magnitude(__m256 x) {
    return _mm256_andnot_ps(_mm256_set1_ps(-0.0F), x);
}

static void rms_norm(float *out, const float *x, const float *gain, size_t count, float epsilon) {
    __m256 squares = _mm256_setzero_ps();
    for (size_t i = 0; i < count; i += 8) {
        __m256 value = load_some(x + i, count - i);
        squares = _mm256_fmadd_ps(value, value, squares);
    }
    __m256 scale = _mm256_set1_ps(1 / sqrtf(add_across(squares) / (float)count + epsilon));
    for (size_t i = 0; i < count; i += 8) {
        __m256 scaled = _mm256_mul_ps(load_some(x + i, count - i), scale);
        store_some(out + i, count - i, _mm256_mul_ps(scaled, load_some(gain + i, count - i)));
    }
}

static void swiglu(float *out, const float *gate, const float *up, size_t count) {
    for (size_t i = 0; i < count; i += 8) {
        __m256 g = load_some(gate + i, count - i);
        __m256 decay = exp_lanes(_mm256_xor_ps(g, _mm256_set1_ps(-0.0F)));
        __m256 silu = _mm256_div_ps(g, _mm256_add_ps(_mm256_set1_ps(1), decay));
        store_some(out + i, count - i, _mm256_mul_ps(silu, load_some(up + i, count - i)));
    }
}

static void narrow(Half *out, const float *x, size_t count) {
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
        __m256 value = _mm256_loadu_ps(x + i);
        _mm_storeu_si128((void *)(out + i), _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
    }
    scalar_kernels.narrow(out + i, x + i, count - i);
}

static void exponentiate(float *out, const float *x, size_t count, float shift, float scale) {
    for (size_t i = 0; i < count; i += 8) {
        __m256 shifted = _mm256_sub_ps(load_some(x + i, count - i), _mm256_set1_ps(shift));
        store_some(out + i, count - i, exp_lanes(_mm256_mul_ps(shifted, _mm256_set1_ps(scale))));
    }
}

static RowSummary summarize(const float *x, size_t count) {
    size_t whole = count / 8 * 8;
    RowSummary summary = scalar_kernels.summarize(x + whole, count - whole);
    __m256 max = _mm256_set1_ps(summary.max), bad = _mm256_setzero_ps();
    for (size_t i = 0; i < whole; i += 8) {
        __m256 value = _mm256_loadu_ps(x + i);
        max = _mm256_max_ps(max, value);
        bad = _mm256_or_ps(bad,
                           _mm256_cmp_ps(magnitude(value), _mm256_set1_ps(INFINITY), _CMP_NLT_UQ));
    }
    if (!summary.finite || _mm256_movemask_ps(bad)) return (RowSummary){.finite = false};
    float top = max_across(max);
    if (top > summary.max) summary = (RowSummary){.finite = true, .max = top};
    for (size_t i = 0; i < whole; i += 8) {
        __m256 equal = _mm256_cmp_ps(_mm256_loadu_ps(x + i), _mm256_set1_ps(top), _CMP_EQ_OQ);
        summary.ties += (size_t)__builtin_popcount((unsigned)_mm256_movemask_ps(equal));
    }
    return summary;
}

const Kernels avx2_kernels = {
    .name = "avx2",
    .quantize = {[INPUT_32] = avx2_quantize_32, [INPUT_256] = avx2_quantize_256},
    .matmul = {avx2_matmul_float, avx2_matmul_quantized, avx2_matmul_quantized},
    .combine = avx2_combine,
    .softmax_tile = avx2_softmax_tile,
    .rms_norm = rms_norm,
    .swiglu = swiglu,
    .narrow = narrow,
    .exponentiate = exponentiate,
    .summarize = summarize,
};
