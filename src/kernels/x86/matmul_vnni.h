// Quantized weights times 8-bit activations, with vpdpbusd, which sums four products in 32 bits.
// The including file defines VECTOR_BITS, and these, for 256 bits and for its own width:
//     DOT_BYTES_256(sum, unsigned_bytes, signed_bytes), DOT_BYTES, DOT_WORDS
// One token is bound by memory, and is 256 bits wide everywhere: eight streams suit memory best.
#pragma once

#include <assert.h>

#include "kernels/x86/eights.h"
#include "kernels/x86/wide.h"

// A group's scale, as 32 bits. Here a group is 16 columns in Q6_K, and otherwise 32.
INLINE __m256i whole_scale(WeightType type, const Head *head, int group) {
    __m256i bytes = head->group_scales[group / 4];
    return type == TYPE_Q6_K ? _mm256_srai_epi32(pick_bytes(bytes, -1, -1, -1, group % 4), 24)
                             : pick_bytes(bytes, group % 4, -1, -1, -1);
}

// ---- One token ----

// Where the sum that begins with this part starts, so as to cancel the weights' offset.
INLINE __m256i part_start(WeightType type, const void *x, int part) {
    const int offset = layout_of(type).offset;
    if (!offset) return _mm256_setzero_si256();
    if (type == TYPE_Q6_K) return _mm256_set1_epi32(((const Input256 *)x)->starts[part]);
    __m256i start = _mm256_set1_epi32(((const Input32 *)x)->start);
    return type == TYPE_Q8_0 ? start : _mm256_srai_epi32(start, offset == 8 ? 4 : 3);
}

INLINE __m256i dot_block(WeightType type, const Lanes *lanes, const Head *head, const void *x) {
    const int slabs = layout_of(type).slabs;
    const int sum_parts = slabs == 1 || type == TYPE_Q4_K ? 2 : 1; // those that come in turn
    __m256i total = _mm256_setzero_si256(), sum = total;
    UNROLL
    for (int n = 0; n < 2 * slabs; n++) {
        int part = part_in_order(type, n);
        if (part % sum_parts == 0) sum = part_start(type, x, part);
        __m256i weights[4];
        unpack_values(type, lanes, part, weights);
        UNROLL
        for (int i = 0; i < 4; i++)
            sum = DOT_BYTES_256(sum, weights[i], input_vector(type, x, 4 * part + i));
        if (slabs == 1 || (part + 1) % sum_parts) continue;
        __m256i scale = whole_scale(type, head, type == TYPE_Q6_K ? part : part / 2);
        total = _mm256_add_epi32(total, _mm256_mullo_epi32(sum, scale));
        PIN(total);
    }
    return slabs == 1 ? sum : total;
}

// ---- Several tokens ----

// A tile is two vectors of rows. Its sums and totals take three quarters of the registers.
enum { TILE_ROWS = 2 * LANES, TILE_TOKENS = 3 * OCTETS, PANEL_COLUMNS = 1024 / OCTETS };

// A panel's block is a list of lines, each with 32 bits for every row of the tile.
typedef __m256i Line[TILE_ROWS / 8];
enum {
    LINE_SCALE,
    LINE_MIN,
    LINE_VALUES,
    LINES_OF_32 = LINE_VALUES + 8,
    LINE_MIN_PAIRS = LINE_VALUES + 64,
    LINE_OFFSET_PAIRS = LINE_MIN_PAIRS + 4,
    LINE_GROUP_SCALES = LINE_OFFSET_PAIRS + 4,
    LINES_OF_256 = LINE_GROUP_SCALES + 16,
};
static_assert(PANEL_COLUMNS / 256 * LINES_OF_256 * sizeof(Line) <= MATMUL_SCRATCH_BYTES,
              "the panel must fit");

INLINE int block_lines(WeightType type) {
    return layout_of(type).slabs == 1 ? LINES_OF_32 : LINES_OF_256;
}

INLINE int block_groups(WeightType type) {
    return type == TYPE_Q6_K ? 16 : layout_of(type).slabs;
}

INLINE TileShape tile_shape(WeightType type) {
    return (TileShape){TILE_ROWS, TILE_TOKENS, 32 * layout_of(type).slabs, PANEL_COLUMNS};
}

INLINE void pack_block(WeightType type, const Lanes *lanes, void *panel, size_t index, int side) {
    const Layout layout = layout_of(type);
    Line *lines = (Line *)panel + index * block_lines(type);
    Head head = unpack_head(type, lanes);
    lines[LINE_SCALE][side] = _mm256_castps_si256(head.scale);
    if (layout.has_min) lines[LINE_MIN][side] = _mm256_castps_si256(head.min);
    const int pairs = layout.has_min ? layout.slabs / 2 : 0;
    UNROLL
    for (int pair = 0; pair < pairs; pair++) {
        lines[LINE_MIN_PAIRS + pair][side] = byte_pair(head.group_mins, pair);
        if (type == TYPE_Q4_K)
            lines[LINE_OFFSET_PAIRS + pair][side] = _mm256_mullo_epi16(
                byte_pair(head.group_scales, pair), _mm256_set1_epi16(Q4_K_OFFSET));
    }
    const int scaled_groups = layout.slabs > 1 ? block_groups(type) : 0;
    UNROLL
    for (int group = 0; group < scaled_groups; group++)
        lines[LINE_GROUP_SCALES + group][side] = whole_scale(type, &head, group);
    // With one offset for all signed blocks of 32, their sums start straight from the input.
    const int raise = type == TYPE_Q4_0 || type == TYPE_Q5_0 ? 128 - layout.offset : 0;
    UNROLL
    for (int part = 0; part < 2 * layout.slabs; part++) {
        __m256i weights[4];
        unpack_values(type, lanes, part, weights);
        UNROLL
        for (int i = 0; i < 4; i++)
            lines[LINE_VALUES + 4 * part + i][side] =
                _mm256_add_epi8(weights[i], _mm256_set1_epi8((char)raise));
    }
}

INLINE Ints load_line(const Line *lines, int line, int side) {
    return *(const Ints *)&lines[line][side * OCTETS];
}

INLINE Ints repeat_word(const void *four_bytes) {
    return WIDE(set1_epi32)(word_at(four_bytes));
}

INLINE Ints group_start(WeightType type, const uint8_t *x, int group) {
    const Input256 *large = (const void *)x;
    if (type == TYPE_Q6_K) return repeat_word(&large->starts[group]);
    if (type == TYPE_Q4_K) return repeat_word(&large->low_starts[group]);
    return layout_of(type).offset ? repeat_word(&((const Input32 *)x)->start) : (Ints)splat(0);
}

// The inner loop of prefill: one group's sums, for both sides and every token.
INLINE void sum_group(WeightType type, const Line *lines, const Tile *tile, size_t at, int group,
                      Ints sums[TILE_TOKENS][2]) {
    const int vectors = type == TYPE_Q6_K ? 4 : 8;
    UNROLL
    for (int t = 0; t < TILE_TOKENS; t++)
        sums[t][0] = sums[t][1] = group_start(type, tile->inputs[t] + at, group);
    UNROLL
    for (int i = 0; i < vectors; i++) {
        int vector = group * vectors + i;
        Ints left = load_line(lines, LINE_VALUES + vector, 0);
        Ints right = load_line(lines, LINE_VALUES + vector, 1);
        UNROLL
        for (int t = 0; t < TILE_TOKENS; t++) {
            Ints inputs = repeat_word(input_values(type, tile->inputs[t] + at) + 4 * vector);
            sums[t][0] = DOT_BYTES(sums[t][0], left, inputs);
            sums[t][1] = DOT_BYTES(sums[t][1], right, inputs);
            PIN(sums[t][0]);
            PIN(sums[t][1]);
        }
    }
}

// Q4_K's weights are taken as offset by 8. A group's sum then fits 16 bits, and so one instruction
// scales and adds it. The offset is made good once for the block.
INLINE Ints add_scaled(WeightType type, Ints total, Ints sum, Ints scale) {
    if (type == TYPE_Q4_K) return DOT_WORDS(total, sum, scale);
    return WIDE(add_epi32)(total, WIDE(mullo_epi32)(sum, scale));
}

// Adds the products of four lines of pairs with the input's eight sums.
INLINE Ints add_pairs(Ints total, const Line *lines, int first, int side, const Input256 *x) {
    UNROLL
    for (int pair = 0; pair < 4; pair++)
        total =
            DOT_WORDS(total, load_line(lines, first + pair, side), repeat_word(x->sums + 2 * pair));
    return total;
}

INLINE Floats fold_lines(WeightType type, Floats out, Ints total, const Line *lines, int side,
                         const void *x) {
    if (type == TYPE_Q4_K) total = add_pairs(total, lines, LINE_OFFSET_PAIRS, side, x);
    Floats x_scale = (Floats)repeat_word(x);
    out = fuse(WIDE(cvtepi32_ps)(total), (Floats)load_line(lines, LINE_SCALE, side) * x_scale, out);
    if (!layout_of(type).has_min) return out;
    Floats min = (Floats)load_line(lines, LINE_MIN, side);
    if (layout_of(type).slabs == 1) return fuse(min, splat(((const Input32 *)x)->sum), out);
    Ints mins = add_pairs((Ints)splat(0), lines, LINE_MIN_PAIRS, side, x);
    return fuse(WIDE(cvtepi32_ps)(mins), min * x_scale, out);
}

#define FOR_EACH_SUM(t, side)                    \
    UNROLL                                       \
    for (int t = 0; t < TILE_TOKENS; t++) UNROLL \
    for (int side = 0; side < 2; side++)

// Blocks of 32: the outputs stay in registers.
INLINE void multiply_tile_32(WeightType type, const Line *lines, const Tile *tile) {
    Floats out[TILE_TOKENS][2];
    FOR_EACH_SUM(t, side) {
        out[t][side] = WIDE(loadu_ps)(tile->out + t * tile->out_stride + side * LANES);
    }
    for (size_t at = 0; at < tile->blocks * sizeof(Input32); at += sizeof(Input32)) {
        Ints sums[TILE_TOKENS][2];
        sum_group(type, lines, tile, at, 0, sums);
        FOR_EACH_SUM(t, side) {
            out[t][side] =
                fold_lines(type, out[t][side], sums[t][side], lines, side, tile->inputs[t] + at);
            PIN(out[t][side]);
        }
        lines += LINES_OF_32;
    }
    FOR_EACH_SUM(t, side) {
        WIDE(storeu_ps)(tile->out + t * tile->out_stride + side * LANES, out[t][side]);
    }
}

// Blocks of 256: the registers go to the block's totals, and the outputs stay in memory.
INLINE void multiply_tile_256(WeightType type, const Line *lines, const Tile *tile) {
    for (size_t at = 0; at < tile->blocks * sizeof(Input256); at += sizeof(Input256)) {
        Ints totals[TILE_TOKENS][2], sums[TILE_TOKENS][2];
        FOR_EACH_SUM(t, side) totals[t][side] = (Ints)splat(0);
        for (int group = 0; group < block_groups(type); group++) {
            sum_group(type, lines, tile, at, group, sums);
            FOR_EACH_SUM(t, side) {
                Ints scale = load_line(lines, LINE_GROUP_SCALES + group, side);
                totals[t][side] = add_scaled(type, totals[t][side], sums[t][side], scale);
                PIN(totals[t][side]);
            }
        }
        FOR_EACH_SUM(t, side) {
            float *out = tile->out + t * tile->out_stride + side * LANES;
            Floats sum = WIDE(loadu_ps)(out);
            sum = fold_lines(type, sum, totals[t][side], lines, side, tile->inputs[t] + at);
            WIDE(storeu_ps)(out, sum);
        }
        lines += LINES_OF_256;
    }
}

INLINE void multiply_tile(WeightType type, const void *panel, const Tile *tile) {
    const Tile own = *tile; // the stores cannot alias a copy
    if (layout_of(type).slabs == 1)
        multiply_tile_32(type, panel, &own);
    else
        multiply_tile_256(type, panel, &own);
}
