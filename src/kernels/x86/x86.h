// What the x86 kernels share. Every instruction set here has AVX2, FMA and F16C. The other headers
// of this folder are kernels that are written once and compiled for several instruction sets.
#pragma once

#include <immintrin.h>

#include "kernels/tuning.h"

typedef void QuantizeKernel(const float *x, size_t count, void *blocks);
typedef void SoftmaxKernel(float *scores, size_t begin, size_t end, RunningSoftmax *softmax,
                           float *out, size_t width);

QuantizeKernel avx2_quantize_32, avx2_quantize_256, vnni_quantize_32, vnni_quantize_256;
void avx2_matmul_quantized(const Matmul *task);
// Does as many of the first rows as suit it, perhaps none, and returns how many.
size_t avx2_matmul_bytes(const Matmul *task);
void avx2_rms_norm(float *out, const float *x, const float *gain, size_t count, float epsilon);
void avx2_narrow(Half *out, const float *x, size_t count);
RowSummary avx2_summarize(const float *x, size_t count);

// The kernels over floats, of which there is a set for each width.
#define DECLARE_FLOAT_KERNELS(prefix)                                                   \
    void prefix##_matmul_float(const Matmul *task);                                     \
    void prefix##_combine(const Combine *task);                                         \
    SoftmaxKernel prefix##_softmax_tile;                                                \
    void prefix##_delta_rule(DeltaRule *task);                                          \
    void prefix##_swiglu(float *out, const float *gate, const float *up, size_t count); \
    void prefix##_exponentiate(float *out, const float *x, size_t count, float shift, float scale);
DECLARE_FLOAT_KERNELS(avx2)
DECLARE_FLOAT_KERNELS(avx512)

// `floats` and `inputs` are the prefixes of the kernels over floats, and of those that quantize.
#define X86_KERNELS(table_name, floats, inputs, quantized)                                    \
    {                                                                                         \
        .name = (table_name),                                                                 \
        .quantize = {[INPUT_32] = inputs##_quantize_32, [INPUT_256] = inputs##_quantize_256}, \
        .matmul = {floats##_matmul_float, quantized, quantized}, .combine = floats##_combine, \
        .softmax_tile = floats##_softmax_tile, .delta_rule = floats##_delta_rule,             \
        .rms_norm = avx2_rms_norm, .swiglu = floats##_swiglu, .narrow = avx2_narrow,          \
        .exponentiate = floats##_exponentiate, .summarize = avx2_summarize,                   \
    }

// Stops the compiler from regrouping a chain of sums, which would spill the registers.
#ifndef PIN
#define PIN(vector) __asm__("" : "+v"(vector))
#endif

INLINE int32_t word_at(const void *four_bytes) {
    int32_t word;
    memcpy(&word, four_bytes, sizeof word);
    return word;
}

// Eight floats from eight values of a float type.
INLINE __m256 load_8_floats(WeightType type, const uint8_t *values, size_t index) {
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
