// Reads one block from each of LANES weight rows, transposed so that a 32-bit lane is a row.
// A vector of values then holds four unsigned bytes of each row, and is multiplied by four
// broadcast activations: every lane sums its own output, and nothing is added across lanes.
#pragma once

#include "kernels/x86/transpose.h"
// It needs the Words of that.
#include "kernels/groups.h"

typedef uint8_t Bytes __attribute__((vector_size(sizeof(Ints))));

// Rearranges the four bytes of every lane alike. A negative index gives zero.
INLINE Ints pick_bytes(Words x, int a, int b, int c, int d) {
    const Words firsts = {IN_EACH_128_BITS(0, 0x04040404, 0x08080808, 0x0C0C0C0C)};
    uint32_t order = (a & 0x83U) | (b & 0x83U) << 8 | (c & 0x83U) << 16 | (d & 0x83U) << 24;
    return WIDE(shuffle_epi8)((Ints)x, (Ints)(firsts | order));
}

// ---- Scales ----

// What it takes to fold a block's integer sum into the output.
typedef struct {
    Floats scale, min;
} Fold;

// `words` have the scale `at` bytes in.
INLINE Fold unpack_fold(WeightType type, const Words words[4], int at) {
    if (type == TYPE_MXFP4) return (Fold){.scale = (Floats)(words[0] << 24 >> 1) * 0.5F};
    Floats lower = widen_half((Ints)words[at / 4], false);
    Floats upper = widen_half((Ints)words[at / 4], true);
    return (Fold){at % 4 ? upper : lower, has_groups(type) ? -upper : upper};
}

typedef struct {
    Fold fold;
    Groups groups;
} Head;

// Values as they are stored.
typedef struct {
    Words low[4], high[4];
} Packed;

// Leaves the scale's sixteen bytes in packed->high, since Q5_1's fifth bits are among them.
INLINE Head load_head(WeightType type, const Lanes *lanes, Packed *packed) {
    const Layout layout = layout_of(type);
    const int first = MIN(layout.scale_at, layout.block_bytes - 16);
    const bool is_apart = layout.groups_at != first;
    Words apart[4];
    load_transposed(lanes, first, packed->high);
    if (is_apart) load_transposed(lanes, layout.groups_at, apart);
    return (Head){unpack_fold(type, packed->high, layout.scale_at - first),
                  unpack_groups(type, is_apart ? apart : packed->high)};
}

// Two bytes of each lane, as its 16-bit halves.
INLINE Ints pick_halves(WeightType type, Words bytes, int lower, int upper) {
    return layout_of(type).has_min ? pick_bytes(bytes, lower, -1, upper, -1)
                                   : WIDE(srai_epi16)(pick_bytes(bytes, -1, lower, -1, upper), 8);
}

// The scales or minimums of groups 2 * pair and 2 * pair + 1.
INLINE Ints group_pair(WeightType type, const Words bytes[4], int pair) {
    return pick_halves(type, bytes[pair / 2], pair % 2 * 2, pair % 2 * 2 + 1);
}

// ---- Values ----

// What is added to the weights to make them unsigned. Inputs come with what cancels it.
INLINE int value_offset(WeightType type) {
    switch (type) {
    case TYPE_Q4_0: return INPUT_32_OFFSET;
    case TYPE_Q5_0:
    case TYPE_MXFP4: return 2 * INPUT_32_OFFSET;
    case TYPE_Q3_K:
    case TYPE_Q6_K: return INPUT_256_OFFSET;
    default: return layout_of(type).has_min ? 0 : 128;
    }
}

// A part's values come from at most two runs of sixteen bytes. These are their places in the block.
typedef struct {
    int low, high;
} Source;
enum { NOWHERE = -1 };

INLINE Source source_of(WeightType type, int part) {
    const int slab = part / 2, half = part % 2 * 16, size = layout_of(type).block_bytes;
    switch (type) {
    case TYPE_Q8_0:
        return IS_ROOMY ? (Source){size - 32, size - 16} : (Source){size - 32 + half, NOWHERE};
    case TYPE_Q5_0: return (Source){size - 16, offsetof(BlockQ5_0, high)};
    case TYPE_Q2_K: return (Source){(int)offsetof(BlockQ2_K, low) + slab / 4 * 32 + half, NOWHERE};
    case TYPE_Q3_K: return (Source){(int)offsetof(BlockQ3_K, low) + slab / 4 * 32 + half, half};
    case TYPE_Q4_K: return (Source){size - 128 + slab / 2 * 32, size - 112 + slab / 2 * 32};
    case TYPE_Q5_K:
        return (Source){size - 128 + slab / 2 * 32 + half, (int)offsetof(BlockQ5_K, high) + half};
    case TYPE_Q6_K:
        return (Source){slab / 4 * 64 + slab % 2 * 32 + half,
                        (int)offsetof(BlockQ6_K, high) + slab / 4 * 32 + half};
    case TYPE_IQ4_XS: return (Source){size - 128 + 16 * slab, NOWHERE};
    default: return (Source){size - 16, NOWHERE};
    }
}

// The nth part to unpack. Parts that share a source come together.
INLINE int part_in_order(WeightType type, int n) {
    switch (type) {
    case TYPE_Q2_K:
    case TYPE_Q3_K: return (n & 8) + (n & 3) * 2 + (n & 4) / 4;
    case TYPE_Q5_K: return n % 8 * 2 + n / 8;
    case TYPE_Q6_K: return (n & 8) + (n & 1) * 4 + (n & 2) + (n & 4) / 4;
    default: return n;
    }
}

INLINE void load_settled(const Lanes *lanes, size_t at, int used, Words out[4]) {
    load_transposed(lanes, at, out);
    UNROLL
    for (int i = 0; i < used; i++) SETTLE(out[i]);
}

// Moves on to the nth part, and loads only what the one before did not.
INLINE int load_part(WeightType type, const Lanes *lanes, int n, Packed *packed) {
    const int part = part_in_order(type, n);
    const Source now = source_of(type, part);
    const Source before =
        n ? source_of(type, part_in_order(type, n - 1)) : (Source){NOWHERE, NOWHERE};
#if VECTOR_BITS == 512
    if (now.high == now.low + 16) {
        if (now.low != before.low) load_adjoining(lanes, now.low, packed->low, packed->high);
        return part;
    }
#endif
    if (now.high != before.high)
        load_settled(lanes, now.high, has_groups(type) ? 4 : 1, packed->high);
    if (now.low != before.low) load_settled(lanes, now.low, 4, packed->low);
    return part;
}

// The fifth bits of Q5_0 and Q5_1 are one 32-bit mask for the block.
INLINE Words spread_fifth_bits(Words mask, int vector) {
    const Ints bits = WIDE(set1_epi32)((int)(0x08040201U << vector % 2 * 4));
    Ints bytes = pick_bytes(mask, vector / 2, vector / 2, vector / 2, vector / 2);
    return (Words)((Bytes)(bytes & bits) == (Bytes)bits) & 0x10101010;
}

// For a type whose nibbles stand for values: the values with its offset, in both halves.
INLINE Words value_table(WeightType type) {
    const int8_t *values = type == TYPE_MXFP4 ? mxfp4_values : iq4_values;
    return (Words)((Bytes)repeat_sixteen(values) + (uint8_t)value_offset(type));
}

INLINE Words look_up(Words table, const Packed *packed, int part, int i) {
    Words nibbles = move_bits(packed->low[i], part % 2 * 4, 0, 4);
    return (Words)WIDE(shuffle_epi8)((Ints)table, (Ints)nibbles);
}

// Columns 16 * part + 4 * i and the next three, with the type's offset.
INLINE Words unpack_vector(WeightType type, const Packed *packed, int part, int i) {
    const int slab = part / 2;
    const Words low = packed->low[i], high = packed->high[i];
    const Words nibbles = move_bits(low, part % 2 * 4, 0, 4);
    switch (type) {
    case TYPE_Q8_0: return (IS_ROOMY && part ? high : low) ^ 0x80808080;
    case TYPE_Q4_0:
    case TYPE_Q4_1: return nibbles;
    case TYPE_Q5_0:
    case TYPE_Q5_1:
        return nibbles | spread_fifth_bits(packed->high[type == TYPE_Q5_1], 4 * part + i);
    case TYPE_Q2_K: return move_bits(low, slab % 4 * 2, 0, 2);
    case TYPE_Q3_K:
        return (move_bits(low, slab % 4 * 2, 0, 2) | move_bits(high, slab, 2, 1)) +
               (INPUT_256_OFFSET - 4) * 0x01010101;
    case TYPE_Q4_K: return move_bits(part % 2 ? high : low, slab % 2 * 4, 0, 4);
    case TYPE_Q5_K: return move_bits(low, slab % 2 * 4, 0, 4) | move_bits(high, slab, 4, 1);
    case TYPE_Q6_K:
        return move_bits(low, (slab & 2) * 2, 0, 4) | move_bits(high, slab % 4 * 2, 4, 2);
    default: return look_up(value_table(type), packed, part, i);
    }
}

// Likewise with no offset, for a type whose values fill a byte.
INLINE Words signed_vector(WeightType type, const Packed *packed, int part, int i) {
    return type == TYPE_Q8_0 ? unpack_vector(type, packed, part, i) ^ 0x80808080
                             : look_up(value_table(type) ^ 0x80808080, packed, part, i);
}
