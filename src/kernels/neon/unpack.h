// Reads quantized blocks. Values come a part at a time, from one row. Scales serve a quad, four
// rows, one in each lane.
#pragma once

#include "kernels/neon/neon.h"

typedef uint32x4_t Words;
#include "kernels/groups.h"

// Whether unpack_part leaves INPUT_32_OFFSET added to each value.
INLINE bool has_offset(WeightType type) {
    return type == TYPE_Q4_0;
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

INLINE uint8x16_t look_up(const int8_t table[16], uint8x16_t indices) {
    return vreinterpretq_u8_s8(vqtbl1q_s8(vld1q_s8(table), indices));
}

// Q2_K and Q3_K. Leaves other weights' bits above the two.
INLINE uint8x16_t two_bits(const uint8_t *low, int slab, int half) {
    return vld1q_u8(low + slab / 4 * 32 + half) >> slab % 4 * 2;
}

INLINE uint8x16_t unpack_q3_k(const BlockQ3_K *block, int slab, int half) {
    uint8x16_t negative = vceqzq_u8(vld1q_u8(block->high + half) & vdupq_n_u8(1 << slab));
    return vbslq_u8(vdupq_n_u8(3), two_bits(block->low, slab, half), negative);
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
    return nibbles_under(look_up(tops[slab % 2], pairs),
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
    case TYPE_IQ4_NL: return look_up(iq4_values, nibbles(((const BlockQ4_0 *)block)->low, part));
    case TYPE_MXFP4: return look_up(mxfp4_values, nibbles(((const BlockMXFP4 *)block)->low, part));
    case TYPE_Q2_K: return two_bits(((const BlockQ2_K *)block)->low, slab, half) & 3;
    case TYPE_Q3_K: return unpack_q3_k(block, slab, half);
    case TYPE_Q4_K:
        return nibbles(((const BlockQ4_K *)block)->low + slab / 2 * 32 + half, slab % 2);
    case TYPE_Q5_K: return unpack_q5_k(block, slab, half);
    case TYPE_Q6_K: return unpack_q6_k(block, slab, half);
    default:
        return look_up(iq4_values, nibbles(((const BlockIQ4_XS *)block)->low + 16 * slab, half));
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

// What it takes to fold a block's integer sum into the output.
typedef struct {
    float32x4_t scale, min;
} Fold;

// Word j of in[i] becomes word i of out[j].
INLINE void transpose_words(const int8x16_t in[4], int8x16_t out[4]) {
    int32x4x2_t even = vzipq_s32(vreinterpretq_s32_s8(in[0]), vreinterpretq_s32_s8(in[2]));
    int32x4x2_t odd = vzipq_s32(vreinterpretq_s32_s8(in[1]), vreinterpretq_s32_s8(in[3]));
    UNROLL
    for (int i = 0; i < 4; i++)
        out[i] = vreinterpretq_s8_s32(vzipq_s32(even.val[i / 2], odd.val[i / 2]).val[i % 2]);
}

INLINE Groups load_groups(WeightType type, const Quad *quad) {
    int8x16_t rows[4], columns[4];
    Words words[4];
    UNROLL
    for (int i = 0; i < 4; i++)
        rows[i] = vreinterpretq_s8_u8(vld1q_u8(quad->blocks[i] + layout_of(type).groups_at));
    transpose_words(rows, columns);
    UNROLL
    for (int i = 0; i < 4; i++) words[i] = vreinterpretq_u32_s8(columns[i]);
    return unpack_groups(type, words);
}

INLINE int32x4_t group_scale(const Groups *groups, int group) {
    return vreinterpretq_s32_u32(groups->scales[group / 4] << (24 - group % 4 * 8)) >> 24;
}

// Two bytes of each row.
INLINE uint16x4_t load_halves(const Quad *quad, size_t at) {
    uint16x4_t halves = {0};
    UNROLL
    for (int i = 0; i < 4; i++) {
        Half half;
        memcpy(&half, quad->blocks[i] + at, sizeof half);
        halves[i] = half;
    }
    return halves;
}

INLINE Fold unpack_fold(WeightType type, const Quad *quad) {
    const size_t at = layout_of(type).scale_at;
    uint16x4_t scales = load_halves(quad, at);
    if (type == TYPE_MXFP4)
        return (Fold){.scale = vreinterpretq_f32_u32(vmovl_u16(scales) << 24 >> 1) * 0.5F};
    Fold fold = {.scale = vcvt_f32_f16(vreinterpret_f16_u16(scales))};
    if (!layout_of(type).has_min) return fold;
    fold.min = vcvt_f32_f16(vreinterpret_f16_u16(load_halves(quad, at + sizeof(Half))));
    if (has_groups(type)) fold.min = -fold.min;
    return fold;
}
