// What the tuned kernels of every instruction set know of a quantized type's block. They work on a
// part at a time, which is sixteen columns. Two parts make a slab.
#pragma once

#include <stddef.h>

#include "kernels/tuning.h"

typedef struct {
    int block_bytes, parts;
    int scale_at;    // a minimum, if there is one, follows the scale
    bool has_min;    // then group scales are never negative
    int group_parts; // how many parts share a scale
    int groups_at;   // sixteen bytes that hold the groups' scales and minimums
} Layout;

#define LAYOUT(Block, parts, ...)                                 \
    (Layout) {                                                    \
        sizeof(Block), parts, offsetof(Block, scale), __VA_ARGS__ \
    }

INLINE Layout layout_of(WeightType type) {
    switch (type) {
    case TYPE_Q8_0: return LAYOUT(BlockQ8_0, 2, false, 2, 0);
    case TYPE_Q4_0:
    case TYPE_IQ4_NL: return LAYOUT(BlockQ4_0, 2, false, 2, 0);
    case TYPE_Q4_1: return LAYOUT(BlockQ4_1, 2, true, 2, 0);
    case TYPE_Q5_0: return LAYOUT(BlockQ5_0, 2, false, 2, 0);
    case TYPE_Q5_1: return LAYOUT(BlockQ5_1, 2, true, 2, 0);
    case TYPE_MXFP4: return LAYOUT(BlockMXFP4, 2, false, 2, 0);
    case TYPE_Q2_K: return LAYOUT(BlockQ2_K, 16, true, 1, 0);
    case TYPE_Q3_K: return LAYOUT(BlockQ3_K, 16, false, 1, offsetof(BlockQ3_K, groups) - 4);
    case TYPE_Q4_K: return LAYOUT(BlockQ4_K, 16, true, 2, 0);
    case TYPE_Q5_K: return LAYOUT(BlockQ5_K, 16, true, 2, 0);
    case TYPE_Q6_K: return LAYOUT(BlockQ6_K, 16, false, 1, offsetof(BlockQ6_K, groups));
    default: return LAYOUT(BlockIQ4_XS, 16, false, 2, 0);
    }
}

// Whether a block has 256 columns, in groups with integer scales, or else 32.
INLINE bool has_groups(WeightType type) {
    return layout_of(type).parts > 2;
}

INLINE int group_count(WeightType type) {
    return layout_of(type).parts / layout_of(type).group_parts;
}

INLINE size_t block_columns(WeightType type) {
    return 16 * (size_t)layout_of(type).parts;
}

INLINE size_t input_bytes(WeightType type) {
    return has_groups(type) ? sizeof(Input256) : sizeof(Input32);
}

INLINE const int8_t *input_values(WeightType type, const void *x) {
    return has_groups(type) ? ((const Input256 *)x)->values : ((const Input32 *)x)->values;
}
