// From a block's integer sums to the outputs, in scalar.c's order. Needs dotprod.
#pragma once

#include "kernels/neon/unpack.h"

INLINE int8x16_t input_part(WeightType type, const void *x, int part) {
    return vld1q_s8(input_values(type, x) + 16 * part);
}

// Multiplies each lane of the weights by one word of the inputs. The instruction needs a literal.
INLINE int32x4_t dot_word(int32x4_t sum, int8x16_t weights, int8x16_t inputs, int word) {
    switch (word) {
    case 0: return vdotq_laneq_s32(sum, weights, inputs, 0);
    case 1: return vdotq_laneq_s32(sum, weights, inputs, 1);
    case 2: return vdotq_laneq_s32(sum, weights, inputs, 2);
    default: return vdotq_laneq_s32(sum, weights, inputs, 3);
    }
}

// Where a sum starts. It is loaded anew each time, because to clear or copy a register takes a
// turn in the vector pipes, and the load pipes have turns to spare.
INLINE int32x4_t fresh(const int32x4_t *start) {
    return *(const volatile int32x4_t *)start;
}

INLINE int32x4_t fresh_zero(void) {
    static const int32x4_t zero = {0};
    return fresh(&zero);
}

INLINE float32x4_t fold_32(WeightType type, float32x4_t out, float32x4_t sum, const Fold *fold,
                           float32x4_t x_scale, float32x4_t x_sum) {
    out = vfmaq_f32(out, sum, vmulq_f32(fold->scale, x_scale));
    return layout_of(type).has_min ? vfmaq_f32(out, fold->min, x_sum) : out;
}

// Lanes are rows. The input's sums come split into bytes, so that sdot can multiply them.
INLINE float32x4_t fold_256(WeightType type, float32x4_t out, int32x4_t sum, const Fold *fold,
                            const Words group_mins[4], const Input256 *x) {
    out = vfmaq_f32(out, vcvtq_f32_s32(sum), vmulq_n_f32(fold->scale, x->scale));
    if (!layout_of(type).has_min) return out;
    const int words = group_count(type) / 4;
    const int8_t *sums = words == 2 ? x->split_sums : x->split_part_sums;
    int32x4_t mins = fresh_zero();
    UNROLL
    for (int i = 0; i < 2 * words; i++) {
        if (i == words) mins = vshlq_n_s32(mins, SUM_LOW_BITS);
        mins = dot_word(mins, vreinterpretq_s8_u32(group_mins[i % words]),
                        vld1q_s8(sums + i / 4 * 16), i % 4);
    }
    return vfmaq_f32(out, vcvtq_f32_s32(mins), vmulq_n_f32(fold->min, x->scale));
}
