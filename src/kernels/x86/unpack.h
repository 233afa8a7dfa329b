// Reads one block from each of eight weight rows, transposed so that a 32-bit lane is a row.
// A vector of values then holds four unsigned bytes of each row, and is multiplied by four
// broadcast activations: every lane sums its own output, and nothing is added across lanes.
#pragma once

#include <stddef.h>

#include "kernels/x86/x86.h"

typedef struct {
    const uint8_t *rows[8];
    size_t offset; // of the block within each row
} Lanes;

// How a type's products are summed. A group is summed in 16 bits, then widened and scaled.
// With an offset the sum starts from the activations' bias and may wrap on its way, but it ends
// on the true signed sum, which fits.
typedef struct {
    int block_bytes, slabs; // a slab is 32 columns
    int group_vectors;      // 4 or 8: as many as cannot overflow
    int offset;             // what is added to the weights to make them unsigned
    bool has_min;
} Layout;

INLINE Layout layout_of(WeightType type) {
    switch (type) {
    case TYPE_Q8_0: return (Layout){sizeof(BlockQ8_0), 1, 8, 8, false};
    case TYPE_Q4_0: return (Layout){sizeof(BlockQ4_0), 1, 8, 8, false};
    case TYPE_Q4_1: return (Layout){sizeof(BlockQ4_1), 1, 8, 0, true};
    case TYPE_Q5_0: return (Layout){sizeof(BlockQ5_0), 1, 8, 16, false};
    case TYPE_Q5_1: return (Layout){sizeof(BlockQ5_1), 1, 4, 0, true};
    case TYPE_Q4_K: return (Layout){sizeof(BlockQ4_K), 8, 8, 0, true};
    case TYPE_Q5_K: return (Layout){sizeof(BlockQ5_K), 8, 4, 0, true};
    default: return (Layout){sizeof(BlockQ6_K), 8, 4, 32, false};
    }
}

// Sixteen bytes of each row, as four vectors.
INLINE void load_transposed(const Lanes *lanes, size_t at, __m256i out[4]) {
    __m256i in[4];
    UNROLL
    for (int i = 0; i < 4; i++)
        in[i] = _mm256_loadu2_m128i((const void *)(lanes->rows[i + 4] + lanes->offset + at),
                                    (const void *)(lanes->rows[i] + lanes->offset + at));
    __m256i low01 = _mm256_unpacklo_epi32(in[0], in[1]),
            low23 = _mm256_unpacklo_epi32(in[2], in[3]);
    __m256i high01 = _mm256_unpackhi_epi32(in[0], in[1]);
    __m256i high23 = _mm256_unpackhi_epi32(in[2], in[3]);
    out[0] = _mm256_unpacklo_epi64(low01, low23);
    out[1] = _mm256_unpackhi_epi64(low01, low23);
    out[2] = _mm256_unpacklo_epi64(high01, high23);
    out[3] = _mm256_unpackhi_epi64(high01, high23);
}

// `count` bits of each byte, moved from bit `from` to bit `to`.
INLINE __m256i move_bits(__m256i x, int from, int to, int count) {
    if (from > to) x = _mm256_srli_epi16(x, from - to);
    if (from < to) x = _mm256_slli_epi16(x, to - from);
    return _mm256_and_si256(x, _mm256_set1_epi8((char)(((1 << count) - 1) << to)));
}

// Rearranges the four bytes of every lane alike. A negative index gives zero.
INLINE __m256i pick_bytes(__m256i x, int a, int b, int c, int d) {
    int order = (int)((a & 0x83U) | (b & 0x83U) << 8 | (c & 0x83U) << 16 | (d & 0x83U) << 24);
    return _mm256_shuffle_epi8(
        x, _mm256_broadcastsi128_si256(
               _mm_setr_epi32(order, order | 0x04040404, order | 0x08080808, order | 0x0C0C0C0C)));
}

// The two halves in each lane, as floats.
INLINE void widen_halves(__m256i x, __m256 *first, __m256 *second) {
    const __m128i split = _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15);
    x = _mm256_permute4x64_epi64(_mm256_shuffle_epi8(x, _mm256_broadcastsi128_si256(split)), 0xD8);
    *first = _mm256_cvtph_ps(_mm256_castsi256_si128(x));
    *second = _mm256_cvtph_ps(_mm256_extracti128_si256(x, 1));
}

// A block's scales. Group scales and minimums are bytes, four to a lane.
typedef struct {
    __m256 scale, min;
    __m256i group_scales[4], group_mins[2];
} Head;

INLINE Head unpack_head(WeightType type, const Lanes *lanes) {
    Head head = {0};
    __m256i words[4];
    if (type == TYPE_Q6_K) {
        load_transposed(lanes, offsetof(BlockQ6_K, groups), head.group_scales);
        load_transposed(lanes, sizeof(BlockQ6_K) - 16, words);
        widen_halves(words[3], &head.min, &head.scale);
        return head;
    }
    load_transposed(lanes, 0, words);
    widen_halves(words[0], &head.scale, &head.min);
    if (layout_of(type).slabs == 1) return head;
    head.min = _mm256_xor_ps(head.min, _mm256_set1_ps(-0.0F));
    head.group_scales[0] = move_bits(words[1], 0, 0, 6);
    head.group_mins[0] = move_bits(words[2], 0, 0, 6);
    head.group_scales[1] = move_bits(words[3], 0, 0, 4) | move_bits(words[1], 6, 4, 2);
    head.group_mins[1] = move_bits(words[3], 4, 0, 4) | move_bits(words[2], 6, 4, 2);
    return head;
}

// A group's scale, in both 16-bit halves of each lane.
INLINE __m256i group_scale(WeightType type, const Head *head, int group) {
    if (layout_of(type).slabs == 1) return _mm256_set1_epi16(1);
    int index = type == TYPE_Q5_K ? group / 2 : group, byte = index % 4;
    __m256i bytes = head->group_scales[index / 4];
    return type == TYPE_Q6_K ? _mm256_srai_epi16(pick_bytes(bytes, -1, byte, -1, byte), 8)
                             : pick_bytes(bytes, byte, -1, byte, -1);
}

// The scales or minimums of slabs 2 * pair and 2 * pair + 1, as 16-bit halves.
INLINE __m256i byte_pair(const __m256i bytes[2], int pair) {
    return pick_bytes(bytes[pair / 2], pair % 2 * 2, -1, pair % 2 * 2 + 1, -1);
}

// The fifth bits of Q5_0 and Q5_1 are one 32-bit mask for the block.
INLINE __m256i spread_fifth_bits(__m256i mask, int vector) {
    __m256i bits = _mm256_set1_epi32((int)(0x08040201U << vector % 2 * 4));
    __m256i bytes = pick_bytes(mask, vector / 2, vector / 2, vector / 2, vector / 2);
    return _mm256_cmpeq_epi8(bytes & bits, bits) & _mm256_set1_epi8(16);
}

// The nth part to unpack. Parts that share their loads come together, so few vectors stay live.
INLINE int part_in_order(WeightType type, int n) {
    if (type == TYPE_Q5_K) return n % 8 * 2 + n / 8;
    return type == TYPE_Q6_K ? (n & 8) + (n & 1) * 4 + (n & 2) + (n & 4) / 4 : n;
}

// Columns 16 * part to 16 * part + 15 of the block. Q8_0's are whole bytes, offset by 128.
// The compiler merges the loads that parts share.
INLINE void unpack_values(WeightType type, const Lanes *lanes, int part, __m256i out[4]) {
    const int slab = part / 2, half = part % 2 * 16, size = layout_of(type).block_bytes;
    __m256i low[4], high[4];
    switch (type) {
    case TYPE_Q8_0: load_transposed(lanes, offsetof(BlockQ8_0, values) + half, low); break;
    case TYPE_Q4_K:
    case TYPE_Q5_K:
        load_transposed(lanes, size - 128 + slab / 2 * 32 + half, low);
        load_transposed(lanes, offsetof(BlockQ5_K, high) + half, high);
        break;
    case TYPE_Q6_K:
        load_transposed(lanes, slab / 4 * 64 + slab % 2 * 32 + half, low);
        load_transposed(lanes, offsetof(BlockQ6_K, high) + slab / 4 * 32 + half, high);
        break;
    default:
        load_transposed(lanes, size - 16, low);
        load_transposed(lanes, type == TYPE_Q5_0 ? offsetof(BlockQ5_0, high) : 0, high);
    }
    UNROLL
    for (int i = 0; i < 4; i++) switch (type) {
        case TYPE_Q8_0: out[i] = low[i] ^ _mm256_set1_epi8(-128); break;
        case TYPE_Q4_K: out[i] = move_bits(low[i], slab % 2 * 4, 0, 4); break;
        case TYPE_Q5_K:
            out[i] = move_bits(low[i], slab % 2 * 4, 0, 4) | move_bits(high[i], slab, 4, 1);
            break;
        case TYPE_Q6_K:
            out[i] =
                move_bits(low[i], (slab & 2) * 2, 0, 4) | move_bits(high[i], slab % 4 * 2, 4, 2);
            break;
        default:
            out[i] = move_bits(low[i], part * 4, 0, 4);
            if (type == TYPE_Q5_0 || type == TYPE_Q5_1)
                out[i] |= spread_fifth_bits(high[type == TYPE_Q5_1], 4 * part + i);
        }
}
