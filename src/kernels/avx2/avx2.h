// What the AVX2 kernels share. Only this folder is compiled with AVX2, FMA and F16C enabled.
#pragma once

#include <immintrin.h>

#include "kernels/tuning.h"

void avx2_quantize_32(const float *x, size_t count, void *blocks);
void avx2_quantize_256(const float *x, size_t count, void *blocks);
void avx2_matmul_float(const Matmul *task);
void avx2_matmul_quantized(const Matmul *task);
void avx2_combine(const Combine *task);
void avx2_softmax_tile(float *scores, size_t begin, size_t end, RunningSoftmax *softmax, float *out,
                       size_t width);

// All ones in the first `count` lanes; `count` may be negative, or above 8.
INLINE __m256i first_lanes(int count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

// Eight floats from eight values of a float type.
INLINE __m256 load_floats(WeightType type, const uint8_t *values, size_t index) {
    if (type == TYPE_F32) return _mm256_loadu_ps((const void *)(values + 4 * index));
    __m128i narrow = _mm_loadu_si128((const void *)(values + 2 * index));
    if (type == TYPE_F16) return _mm256_cvtph_ps(narrow);
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(narrow), 16));
}

// In the order of sum_lanes.
INLINE float add_across(__m256 x) {
    __m128 four = _mm_add_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
    __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}

INLINE float max_across(__m256 x) {
    __m128 four = _mm_max_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
    __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)));
}

// exp_float in each lane.
INLINE __m256 exp_lanes(__m256 x) {
    __m256 vanishes = _mm256_cmp_ps(x, _mm256_set1_ps(EXP_LOWEST), _CMP_LT_OQ);
    x = _mm256_min_ps(_mm256_set1_ps(EXP_HIGHEST), x); // a NaN in the second operand passes
    __m256 bias = _mm256_set1_ps(ROUNDING_BIAS);
    __m256 biased = _mm256_fmadd_ps(x, _mm256_set1_ps(EXP_LOG2E), bias);
    __m256 n = _mm256_sub_ps(biased, bias);
    __m256 r = _mm256_fmadd_ps(n, _mm256_set1_ps(-EXP_LN2_HIGH), x);
    r = _mm256_fmadd_ps(n, _mm256_set1_ps(-EXP_LN2_LOW), r);
    __m256 p = _mm256_set1_ps(exp_terms[0]);
    UNROLL
    for (int i = 1; i < EXP_TERMS; i++) p = _mm256_fmadd_ps(p, r, _mm256_set1_ps(exp_terms[i]));
    __m256i exponent = _mm256_add_epi32(_mm256_castps_si256(biased), _mm256_set1_epi32(127));
    __m256 power = _mm256_castsi256_ps(_mm256_slli_epi32(exponent, 23));
    return _mm256_andnot_ps(vanishes, _mm256_mul_ps(p, power));
}
