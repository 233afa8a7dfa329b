// Activations to 8-bit blocks.
#include "kernels/neon/neon.h"

// Returns the block's scale.
INLINE float quantize_block(const float *x, size_t count, int8_t *values) {
    float32x4_t tops[4] = {0};
    for (size_t i = 0; i < count; i += 16) {
        UNROLL
        for (int j = 0; j < 4; j++) // a NaN wins
            tops[j] = vmaxq_f32(tops[j], vabsq_f32(vld1q_f32(x + i + 4 * j)));
    }
    float largest = vmaxvq_f32(vmaxq_f32(vmaxq_f32(tops[0], tops[1]), vmaxq_f32(tops[2], tops[3])));
    if (!isfinite(largest) || largest < INPUT_TINY) {
        memset(values, 0, count);
        return isfinite(largest) ? 0 : NAN;
    }
    float inverse = 127 / largest;
    for (size_t i = 0; i < count; i += 16) {
        int8x16_t wide[4];
        UNROLL
        for (int j = 0; j < 4; j++)
            wide[j] = vreinterpretq_s8_s32(
                vcvtnq_s32_f32(vmulq_n_f32(vld1q_f32(x + i + 4 * j), inverse)));
        vst1q_s8(values + i, vuzp1q_s8(vuzp1q_s8(wide[0], wide[1]), vuzp1q_s8(wide[2], wide[3])));
    }
    return largest / 127;
}

INLINE int16_t sum_of_32(const int8_t *values) {
    return vaddvq_s16(vpadalq_s8(vpaddlq_s8(vld1q_s8(values)), vld1q_s8(values + 16)));
}

void neon_quantize_32(const float *x, size_t count, void *blocks) {
    for (Input32 *block = blocks; count; count -= 32, x += 32, block++) {
        block->scale = quantize_block(x, 32, block->values);
        int32_t sum = sum_of_32(block->values);
        block->sum = block->scale * (float)sum;
        block->start = -INPUT_32_OFFSET * sum;
    }
}

INLINE void split(int16x8_t sums, int8_t *upper, int8_t *lower) {
    vst1_s8(upper, vshrn_n_s16(sums, SUM_LOW_BITS));
    vst1_s8(lower, vand_s8(vmovn_s16(sums), vdup_n_s8((1 << SUM_LOW_BITS) - 1)));
}

void neon_quantize_256(const float *x, size_t count, void *blocks) {
    for (Input256 *block = blocks; count; count -= 256, x += 256, block++) {
        block->scale = quantize_block(x, 256, block->values);
        for (int g = 0; g < 16; g++)
            block->part_sums[g] = vaddlvq_s8(vld1q_s8(block->values + 16 * g));
        int16x8_t first = vld1q_s16(block->part_sums), second = vld1q_s16(block->part_sums + 8);
        split(first, block->split_part_sums, block->split_part_sums + 16);
        split(second, block->split_part_sums + 8, block->split_part_sums + 24);
        split(vpaddq_s16(first, second), block->split_sums, block->split_sums + 8);
    }
}
