// Stands in front of the compiler's header, so that the kernels for AVX-512 and AVX-VNNI compile,
// unchanged, into AVX2 instructions.
#pragma once
#pragma GCC system_header

#include_next <immintrin.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

// No register holds 512 bits.
#define PIN(vector) (void)(vector)
#define SETTLE(vector) (void)(vector)

#undef _mm256_dpbusd_avx_epi32
#undef _mm256_dpwssd_avx_epi32
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32
#define _mm256_dpwssd_avx_epi32 simde_mm256_dpwssd_epi32
#undef _mm512_madd_epi16 // whose alias takes the wrong arguments
#define _mm512_madd_epi16 simde_mm512_madd_epi16

// What SIMDe 0.7.4 lacks, as two halves of AVX2.
typedef union {
    __m512 floats;
    __m512i ints;
    __m256 half_floats[2];
    __m256i half_ints[2];
} Halves;

#undef _mm512_extractf32x8_ps
#undef _mm512_cvtepi32_ps
#undef _mm512_cvtepi32_epi16
#undef _mm512_srai_epi32
#undef _mm512_cvtph_ps
#undef _mm512_cvtepu16_epi32

#define _mm512_extractf32x8_ps(x, half) ((Halves){.floats = (x)}.half_floats[half])
#define _mm512_cvtepi32_ps(x) __builtin_convertvector((__v16si)(x), __m512)
#define _mm512_cvtepi32_epi16(x) ((__m256i) __builtin_convertvector((__v16si)(x), __v16hi))
#define _mm512_srai_epi32(x, count) ((__m512i)((__v16si)(x) >> (count)))
#define BY_HALVES(convert, x) \
    { convert(_mm256_castsi256_si128(x)), convert(_mm256_extracti128_si256(x, 1)) }
#define _mm512_cvtph_ps(x) ((Halves){.half_floats = BY_HALVES(_mm256_cvtph_ps, x)}.floats)
#define _mm512_cvtepu16_epi32(x) ((Halves){.half_ints = BY_HALVES(_mm256_cvtepu16_epi32, x)}.ints)
