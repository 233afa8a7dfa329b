// The scales and minimums of a block's groups, for several rows at once. The including file first
// defines Words, a vector of uint32_t with a lane for each row.
#pragma once

#include "kernels/layout.h"

// Signed bytes, four to a lane.
typedef struct {
    Words scales[4], mins[4];
} Groups;

// `count` bits of each byte, moved from bit `from` to bit `to`.
INLINE Words move_bits(Words x, int from, int to, int count) {
    return (from > to ? x >> (from - to) : x << (to - from)) &
           (((1U << count) - 1) << to) * 0x01010101U;
}

// Takes 32 from each byte, which is below 64.
INLINE Words less_32(Words bytes) {
    return (bytes + 0x60606060) ^ 0x80808080;
}

// Four fields of 2 or 4 bits, the first at bit `from`, each moved to the bottom of a byte.
INLINE Words spread_fields(Words x, int from, int bits) {
    x = x >> from & ((1U << 4 * bits) - 1);
    x = (x | x << (16 - 2 * bits)) & ((1U << 2 * bits) - 1) * 0x00010001U;
    return move_bits(x | x << (8 - bits), 0, 0, bits);
}

// `words` are the sixteen bytes at the layout's `groups_at`.
INLINE Groups unpack_groups(WeightType type, const Words words[4]) {
    Groups out = {0};
    const int vectors = group_count(type) / 4;
    UNROLL
    for (int i = 0; i < vectors; i++) switch (type) {
        case TYPE_Q2_K:
            out.scales[i] = move_bits(words[i], 0, 0, 4);
            out.mins[i] = move_bits(words[i], 4, 0, 4);
            break;
        case TYPE_Q3_K:
            out.scales[i] = less_32(move_bits(words[1 + i % 2], i / 2 * 4, 0, 4) |
                                    move_bits(words[3], 2 * i, 4, 2));
            break;
        case TYPE_Q4_K:
        case TYPE_Q5_K:
            out.scales[i] = i ? move_bits(words[3], 0, 0, 4) | move_bits(words[1], 6, 4, 2)
                              : move_bits(words[1], 0, 0, 6);
            out.mins[i] = i ? move_bits(words[3], 4, 0, 4) | move_bits(words[2], 6, 4, 2)
                            : move_bits(words[2], 0, 0, 6);
            break;
        case TYPE_IQ4_XS:
            out.scales[i] = less_32(spread_fields(words[1], 16 * i, 4) |
                                    spread_fields(words[0], 16 + 8 * i, 2) << 4);
            break;
        default: out.scales[i] = words[i];
        }
    return out;
}
