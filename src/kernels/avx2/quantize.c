// Activations to 8-bit blocks.
#include "kernels/x86/x86.h"

// Returns the block's scale.
INLINE float quantize_block(const float *x, size_t count, int8_t *values) {
    __m256i bits = _mm256_setzero_si256();
    for (size_t i = 0; i < count; i += 8) {
        __m256i loaded = _mm256_loadu_si256((const void *)(x + i));
        bits = _mm256_max_epi32(bits, _mm256_and_si256(loaded, _mm256_set1_epi32(INT32_MAX)));
    }
    // With NaN lowered to infinity, a float maximum cannot lose it.
    bits = _mm256_min_epi32(bits, _mm256_castps_si256(_mm256_set1_ps(INFINITY)));
    float largest = max_across(_mm256_castsi256_ps(bits));
    if (!isfinite(largest) || largest < INPUT_TINY) {
        memset(values, 0, count);
        return isfinite(largest) ? 0 : NAN;
    }
    __m256 inverse = _mm256_set1_ps(127 / largest);
    for (size_t i = 0; i < count; i += 32) {
        __m256i wide[4];
        UNROLL
        for (int j = 0; j < 4; j++)
            wide[j] = _mm256_cvtps_epi32(_mm256_mul_ps(_mm256_loadu_ps(x + i + 8 * j), inverse));
        __m256i packed = _mm256_packs_epi16(_mm256_packs_epi32(wide[0], wide[1]),
                                            _mm256_packs_epi32(wide[2], wide[3]));
        packed = _mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
        _mm256_storeu_si256((void *)(values + i), packed);
    }
    return largest / 127;
}

// For each 16 of 32 values, the two sums that `bias` is made of.
INLINE void pair_sums(const int8_t *values, int16_t sums[2][2]) {
    __m256i x = _mm256_maddubs_epi16(_mm256_set1_epi8(1), _mm256_loadu_si256((const void *)values));
    x = _mm256_add_epi16(x, _mm256_bsrli_epi128(x, 8));
    x = _mm256_add_epi16(x, _mm256_bsrli_epi128(x, 4));
    int32_t halves[2] = {_mm256_cvtsi256_si32(x), _mm256_extract_epi32(x, 4)};
    memcpy(sums, halves, sizeof halves);
}

void avx2_quantize_32(const float *x, size_t count, void *blocks) {
    for (Input32 *block = blocks; count; count -= 32, x += 32, block++) {
        block->scale = quantize_block(x, 32, block->values);
        int16_t sums[2][2];
        pair_sums(block->values, sums);
        for (int i = 0; i < 2; i++)
            block->bias[i] = (int16_t)(-INPUT_32_OFFSET * (sums[0][i] + sums[1][i]));
        block->sum = block->scale * (float)(sums[0][0] + sums[0][1] + sums[1][0] + sums[1][1]);
    }
}

void avx2_quantize_256(const float *x, size_t count, void *blocks) {
    for (Input256 *block = blocks; count; count -= 256, x += 256, block++) {
        block->scale = quantize_block(x, 256, block->values);
        for (int g = 0; g < 8; g++) {
            int16_t sums[2][2];
            pair_sums(block->values + 32 * g, sums);
            UNROLL
            for (int i = 0; i < 4; i++)
                block->bias[2 * g + i / 2][i % 2] =
                    (int16_t)(-INPUT_256_OFFSET * sums[i / 2][i % 2]);
            int16_t *parts = block->part_sums + 2 * g;
            for (int i = 0; i < 2; i++) parts[i] = (int16_t)(sums[i][0] + sums[i][1]);
            block->sums[g] = (int16_t)(parts[0] + parts[1]);
        }
    }
}

// For vpdpbusd, each pair of 16-bit biases becomes one start of 32 bits.

void vnni_quantize_32(const float *x, size_t count, void *blocks) {
    avx2_quantize_32(x, count, blocks);
    for (Input32 *block = blocks; count; count -= 32, block++)
        block->start = (block->bias[0] + block->bias[1]) * (128 / INPUT_32_OFFSET);
}

void vnni_quantize_256(const float *x, size_t count, void *blocks) {
    avx2_quantize_256(x, count, blocks);
    for (Input256 *block = blocks; count; count -= 256, block++) {
        for (int g = 0; g < 16; g++) block->starts[g] = block->bias[g][0] + block->bias[g][1];
        for (int g = 0; g < 8; g++) {
            block->low_starts[g] = (int16_t)(-Q4_K_OFFSET * block->sums[g]);
            block->byte_starts[g] = -128 * block->sums[g];
        }
    }
}
