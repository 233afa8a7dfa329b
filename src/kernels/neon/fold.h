// From a block's integer sums to the outputs, in scalar.c's order. Needs dotprod.
#pragma once

#include "kernels/neon/unpack.h"

INLINE size_t input_bytes(WeightType type) {
    return has_groups(type) ? sizeof(Input256) : sizeof(Input32);
}

INLINE int8x16_t input_part(WeightType type, const void *x, int part) {
    return vld1q_s8(16 * part + (has_groups(type) ? ((const Input256 *)x)->values
                                                  : ((const Input32 *)x)->values));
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

// Lanes are rows.
INLINE float32x4_t fold_256(WeightType type, float32x4_t out, int32x4_t sum, const Fold *fold,
                            const Input256 *x) {
    out = vfmaq_f32(out, vcvtq_f32_s32(sum), vmulq_n_f32(fold->scale, x->scale));
    if (!layout_of(type).has_min) return out;
    int8x16_t sums = vld1q_s8((const int8_t *)&x->bias);
    int32x4_t mins = vdotq_laneq_s32(fresh_zero(), fold->group_mins[0], sums, 0);
    mins = vshlq_n_s32(vdotq_laneq_s32(mins, fold->group_mins[1], sums, 1), SUM_LOW_BITS);
    mins = vdotq_laneq_s32(mins, fold->group_mins[0], sums, 2);
    mins = vdotq_laneq_s32(mins, fold->group_mins[1], sums, 3);
    return vfmaq_f32(out, vcvtq_f32_s32(mins), vmulq_n_f32(fold->min, x->scale));
}
