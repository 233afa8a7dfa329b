// Vectors of VECTOR_BITS, which the including file defines. Sums that cross lanes are eight wide on
// every instruction set, so a vector is also seen as one or two octets of eight lanes.
#pragma once

#include "kernels/x86/x86.h"

enum { LANES = VECTOR_BITS / 32, OCTETS = LANES / 8 };
enum { IS_ROOMY = VECTOR_BITS == 512 }; // there are 32 registers, not 16

#if VECTOR_BITS == 512

typedef __m512 Floats;
typedef __m512i Ints;
#define WIDE(intrinsic) _mm512_##intrinsic
#define KERNEL(name) avx512_##name
#define IN_EACH_128_BITS(...) __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__

INLINE __m256 octet_of(Floats x, int index) {
    return index ? _mm512_extractf32x8_ps(x, 1) : _mm512_castps512_ps256(x);
}

INLINE Floats repeat_float(const float *x) {
    return _mm512_set1_ps(*x);
}

INLINE Floats repeat_octet(const float *x) {
    return _mm512_broadcast_f32x8(_mm256_loadu_ps(x));
}

INLINE Floats widen(WeightType type, __m256i values) {
    if (type == TYPE_F16) return _mm512_cvtph_ps(values);
    return (Floats)_mm512_slli_epi32(_mm512_cvtepu16_epi32(values), 16);
}

INLINE Floats load_floats(WeightType type, const uint8_t *values, size_t index) {
    if (type == TYPE_F32) return _mm512_loadu_ps((const void *)(values + 4 * index));
    return widen(type, _mm256_loadu_si256((const void *)(values + 2 * index)));
}

// Each octet from a row of its own.
INLINE Floats load_octets(WeightType type, const uint8_t *const rows[OCTETS], size_t index) {
    if (type == TYPE_F32)
        return _mm512_insertf32x8(_mm512_castps256_ps512(load_8_floats(type, rows[0], index)),
                                  load_8_floats(type, rows[1], index), 1);
    return widen(type, _mm256_loadu2_m128i((const void *)(rows[1] + 2 * index),
                                           (const void *)(rows[0] + 2 * index)));
}

INLINE Ints repeat_sixteen(const void *bytes) {
    return _mm512_broadcast_i32x4(_mm_loadu_si128(bytes));
}

// The lower or the upper 16 bits of each lane, as F16.
INLINE Floats widen_half(Ints pairs, bool upper) {
    return _mm512_cvtph_ps(_mm512_cvtepi32_epi16(upper ? _mm512_srli_epi32(pairs, 16) : pairs));
}

// Zero where `x` is less than `limit`, and otherwise `value`.
INLINE Floats zero_below(Floats x, float limit, Floats value) {
    return _mm512_maskz_mov_ps(_mm512_cmp_ps_mask(x, _mm512_set1_ps(limit), _CMP_NLT_UQ), value);
}

#else

typedef __m256 Floats;
typedef __m256i Ints;
#define WIDE(intrinsic) _mm256_##intrinsic
#define KERNEL(name) avx2_##name
#define IN_EACH_128_BITS(...) __VA_ARGS__, __VA_ARGS__

INLINE __m256 octet_of(Floats x, int index) {
    (void)index;
    return x;
}

INLINE Floats repeat_float(const float *x) {
    return _mm256_broadcast_ss(x);
}

INLINE Floats repeat_octet(const float *x) {
    return _mm256_loadu_ps(x);
}

INLINE Floats load_floats(WeightType type, const uint8_t *values, size_t index) {
    return load_8_floats(type, values, index);
}

INLINE Floats load_octets(WeightType type, const uint8_t *const rows[OCTETS], size_t index) {
    return load_8_floats(type, rows[0], index);
}

INLINE Ints repeat_sixteen(const void *bytes) {
    return _mm256_broadcastsi128_si256(_mm_loadu_si128(bytes));
}

INLINE Floats widen_half(Ints pairs, bool upper) {
    const Ints split = _mm256_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15, //
                                        0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15);
    Ints halves = _mm256_permute4x64_epi64(_mm256_shuffle_epi8(pairs, split), 0xD8);
    return _mm256_cvtph_ps(upper ? _mm256_extracti128_si256(halves, 1)
                                 : _mm256_castsi256_si128(halves));
}

INLINE Floats zero_below(Floats x, float limit, Floats value) {
    return _mm256_andnot_ps(_mm256_cmp_ps(x, _mm256_set1_ps(limit), _CMP_LT_OQ), value);
}

#endif

INLINE Floats splat(float value) {
    return WIDE(set1_ps)(value);
}

// a * b + c, rounded once.
INLINE Floats fuse(Floats a, Floats b, Floats c) {
    return WIDE(fmadd_ps)(a, b, c);
}

// Lanes past `count` read as zero, and are not written.
INLINE Floats load_some(const float *x, size_t count) {
    if (count >= LANES) return WIDE(loadu_ps)(x);
    Floats some = splat(0);
    memcpy(&some, x, count * sizeof *x);
    return some;
}

INLINE void store_some(float *out, size_t count, Floats x) {
    if (count >= LANES) {
        WIDE(storeu_ps)(out, x);
    } else {
        Floats some = x;
        memcpy(out, &some, count * sizeof *out);
    }
}

// exp_float in each lane.
INLINE Floats exp_lanes(Floats x) {
    Floats bounded = WIDE(min_ps)(splat(EXP_HIGHEST), x); // a NaN in the second operand passes
    Floats biased = fuse(bounded, splat(EXP_LOG2E), splat(ROUNDING_BIAS));
    Floats n = biased - splat(ROUNDING_BIAS);
    Floats r = fuse(n, splat(-EXP_LN2_LOW), fuse(n, splat(-EXP_LN2_HIGH), bounded));
    Floats p = splat(exp_terms[0]);
    UNROLL
    for (int i = 1; i < EXP_TERMS; i++) p = fuse(p, r, splat(exp_terms[i]));
    Ints exponent = WIDE(add_epi32)((Ints)biased, WIDE(set1_epi32)(127));
    return zero_below(x, EXP_LOWEST, p * (Floats)WIDE(slli_epi32)(exponent, 23));
}
