// All that the Arm kernels know of a weight type: its Layout, its values and its Head. Values come
// a part at a time, sixteen columns of one row. A Head serves a quad, four rows, one in each lane.
#pragma once

#include <stddef.h>

#include "kernels/neon/neon.h"

typedef struct {
    int block_bytes, parts;
    int group_parts; // how many share a scale: 1 or 2
    bool has_min;
    bool has_offset; // unpack_part leaves INPUT_32_OFFSET added to each value
} Layout;

INLINE Layout layout_of(WeightType type) {
    switch (type) {
    case TYPE_Q8_0: return (Layout){sizeof(BlockQ8_0), 2, 2, false, false};
    case TYPE_Q4_0: return (Layout){sizeof(BlockQ4_0), 2, 2, false, true};
    case TYPE_Q4_1: return (Layout){sizeof(BlockQ4_1), 2, 2, true, false};
    case TYPE_Q5_0: return (Layout){sizeof(BlockQ5_0), 2, 2, false, false};
    case TYPE_Q5_1: return (Layout){sizeof(BlockQ5_1), 2, 2, true, false};
    case TYPE_Q4_K: return (Layout){sizeof(BlockQ4_K), 16, 2, true, false};
    case TYPE_Q5_K: return (Layout){sizeof(BlockQ5_K), 16, 2, true, false};
    default: return (Layout){sizeof(BlockQ6_K), 16, 1, false, false};
    }
}

// Whether a block has 256 columns, in groups with integer scales, or else 32.
INLINE bool has_groups(WeightType type) {
    return layout_of(type).parts > 2;
}

// ---- Values ----

INLINE uint8x16_t nibbles(const uint8_t *bytes, bool upper) {
    return upper ? vld1q_u8(bytes) >> 4 : vld1q_u8(bytes) & 15;
}

// The same, below the upper nibbles of `tops`.
INLINE uint8x16_t nibbles_under(uint8x16_t tops, const uint8_t *bytes, bool upper) {
    return upper ? vsriq_n_u8(tops, vld1q_u8(bytes), 4)
                 : vbslq_u8(vdupq_n_u8(15), vld1q_u8(bytes), tops);
}

// Q5_0 and Q5_1 have a bit for each column. Gives each byte its own, in place.
INLINE uint8x16_t fifth_bits(const uint8_t *high, int part) {
    const uint8x16_t source = vcombine_u8(vdup_n_u8(2 * part), vdup_n_u8(2 * part + 1));
    const uint8x16_t bit = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
    return vtstq_u8(vqtbl1q_u8(vld1q_u8(high), source), bit);
}

INLINE uint8x16_t unpack_q5_k(const BlockQ5_K *block, int slab, int half) {
    uint8x16_t high = vld1q_u8(block->high + half);
    high = slab < 4 ? high << (4 - slab) : high >> (slab - 4);
    return nibbles_under(high & 16, block->low + slab / 2 * 32 + half, slab % 2);
}

// The table takes a nibble with two pairs of bits, and gives one pair times 16, less 32.
INLINE uint8x16_t unpack_q6_k(const BlockQ6_K *block, int slab, int half) {
    static const int8_t tops[2][16] = {
        {-32, -16, 0, 16, -32, -16, 0, 16, -32, -16, 0, 16, -32, -16, 0, 16},
        {-32, -32, -32, -32, -16, -16, -16, -16, 0, 0, 0, 0, 16, 16, 16, 16},
    };
    uint8x16_t pairs = nibbles(block->high + slab / 4 * 32 + half, slab & 2);
    return nibbles_under(vreinterpretq_u8_s8(vqtbl1q_s8(vld1q_s8(tops[slab % 2]), pairs)),
                         block->low + slab / 4 * 64 + slab % 2 * 32 + half, slab & 2);
}

INLINE uint8x16_t unpack_bytes(WeightType type, const void *block, int part) {
    const int slab = part / 2, half = part % 2 * 16; // a slab is 32 columns
    const BlockQ5_0 *q5_0 = block;
    const BlockQ5_1 *q5_1 = block;
    switch (type) {
    case TYPE_Q8_0: return vreinterpretq_u8_s8(vld1q_s8(((const BlockQ8_0 *)block)->values + half));
    case TYPE_Q4_0: return nibbles(((const BlockQ4_0 *)block)->low, part);
    case TYPE_Q4_1: return nibbles(((const BlockQ4_1 *)block)->low, part);
    case TYPE_Q5_0: return nibbles_under(~fifth_bits(q5_0->high, part), q5_0->low, part);
    case TYPE_Q5_1: return nibbles_under(fifth_bits(q5_1->high, part) & 16, q5_1->low, part);
    case TYPE_Q4_K:
        return nibbles(((const BlockQ4_K *)block)->low + slab / 2 * 32 + half, slab % 2);
    case TYPE_Q5_K: return unpack_q5_k(block, slab, half);
    default: return unpack_q6_k(block, slab, half);
    }
}

// Columns 16 * part to 16 * part + 15 of a block.
INLINE int8x16_t unpack_part(WeightType type, const uint8_t *block, int part) {
    return vreinterpretq_s8_u8(unpack_bytes(type, block, part));
}

// ---- Scales ----

// A block of each of four rows.
typedef struct {
    const uint8_t *blocks[4];
} Quad;

// Rows first, first + spacing, and so on. Those past the end repeat the last.
INLINE Quad quad_at(const Matmul *task, size_t row_bytes, size_t first, size_t spacing) {
    Quad quad;
    UNROLL
    for (int i = 0; i < 4; i++)
        quad.blocks[i] = task->weights + MIN(first + i * spacing, task->rows - 1) * row_bytes;
    return quad;
}

INLINE void quad_advance(Quad *quad, size_t bytes) {
    UNROLL
    for (int i = 0; i < 4; i++) quad->blocks[i] += bytes;
}

// Asks for what lies `distance` bytes after each block.
INLINE void quad_prefetch(WeightType type, const Quad *quad, size_t distance) {
    const int lines = DIVIDE_UP(layout_of(type).block_bytes, CACHE_LINE);
    UNROLL
    for (int i = 0; i < 4 * lines; i++)
        prefetch(quad->blocks[i / lines], distance + i % lines * CACHE_LINE);
}

// What it takes to fold a block's integer sum into the output. Group minimums are bytes.
typedef struct {
    float32x4_t scale, min;
    int8x16_t group_mins[2];
} Fold;

// Group scales are bytes too, four to a lane.
typedef struct {
    Fold fold;
    int8x16_t group_scales[4];
} Head;

// Word j of in[i] becomes word i of out[j].
INLINE void transpose_words(const int8x16_t in[4], int8x16_t out[4]) {
    int32x4x2_t even = vzipq_s32(vreinterpretq_s32_s8(in[0]), vreinterpretq_s32_s8(in[2]));
    int32x4x2_t odd = vzipq_s32(vreinterpretq_s32_s8(in[1]), vreinterpretq_s32_s8(in[3]));
    UNROLL
    for (int i = 0; i < 4; i++)
        out[i] = vreinterpretq_s8_s32(vzipq_s32(even.val[i / 2], odd.val[i / 2]).val[i % 2]);
}

// Sixteen bytes of each row, as four vectors.
INLINE void load_words(const Quad *quad, size_t at, int8x16_t out[4]) {
    int8x16_t rows[4];
    UNROLL
    for (int i = 0; i < 4; i++) rows[i] = vreinterpretq_s8_u8(vld1q_u8(quad->blocks[i] + at));
    transpose_words(rows, out);
}

// A half of each row. They are gathered in an integer, since the vector pipes are the busy ones.
INLINE float32x4_t load_halves(const Quad *quad, size_t at) {
    uint64_t all = 0;
    UNROLL
    for (int i = 0; i < 4; i++) {
        Half half;
        memcpy(&half, quad->blocks[i] + at, sizeof half);
        all |= (uint64_t)half << 16 * i;
    }
    return vcvt_f32_f16(vcreate_f16(all));
}

// Q4_K and Q5_K. Their twelve group bytes pack eight 6-bit scales and eight 6-bit minimums.
INLINE void unpack_groups_with_mins(const Quad *quad, Head *head) {
    int8x16_t words[4];
    load_words(quad, 0, words);
    uint8x16_t scales = vreinterpretq_u8_s8(words[1]), mins = vreinterpretq_u8_s8(words[2]);
    uint8x16_t rest = vreinterpretq_u8_s8(words[3]);
    head->group_scales[0] = vreinterpretq_s8_u8(scales & 63);
    head->group_scales[1] = vreinterpretq_s8_u8(vsliq_n_u8(rest, scales >> 6, 4));
    head->fold.group_mins[0] = vreinterpretq_s8_u8(mins & 63);
    head->fold.group_mins[1] = vreinterpretq_s8_u8(vsliq_n_u8(rest >> 4, mins >> 6, 4));
    head->fold.min = vnegq_f32(head->fold.min);
}

INLINE Head unpack_head(WeightType type, const Quad *quad) {
    Head head = {0};
    head.fold.scale = load_halves(quad, type == TYPE_Q6_K ? offsetof(BlockQ6_K, scale) : 0);
    if (layout_of(type).has_min) head.fold.min = load_halves(quad, sizeof(Half));
    if (type == TYPE_Q4_K || type == TYPE_Q5_K) unpack_groups_with_mins(quad, &head);
    if (type == TYPE_Q6_K) load_words(quad, offsetof(BlockQ6_K, groups), head.group_scales);
    return head;
}

INLINE int32x4_t group_scale(const Head *head, int group) {
    uint32x4_t bytes = vreinterpretq_u32_s8(head->group_scales[group / 4]);
    return vreinterpretq_s32_u32(bytes << (24 - group % 4 * 8)) >> 24;
}
