// Quantized weights times 8-bit activations, with vpdpbusd, which sums four products in 32 bits.
// The including file defines VECTOR_BITS, and these for that width:
//     DOT_BYTES(sum, unsigned_bytes, signed_bytes), DOT_WORDS(sum, words, words)
#pragma once

#include <assert.h>

#include "kernels/x86/streams.h"

// Whether a tile's sum for a group fits 16 bits, so that one instruction scales and adds it. Q4_K's
// does once its weights are taken as offset by 8, which is made good once for the block.
INLINE bool has_short_sums(WeightType type) {
    return type == TYPE_Q2_K || type == TYPE_Q3_K || type == TYPE_Q4_K;
}

// A group's scale, as 32 bits.
INLINE Ints widen_scale(WeightType type, const Groups *groups, int group) {
    Words bytes = groups->scales[group / 4];
    return layout_of(type).has_min ? pick_bytes(bytes, group % 4, -1, -1, -1)
                                   : WIDE(srai_epi32)(pick_bytes(bytes, -1, -1, -1, group % 4), 24);
}

// Where a group's sum starts, so as to cancel the weights' offset.
INLINE int32_t group_start(WeightType type, const void *x, int group) {
    if (!value_offset(type)) return 0;
    if (!has_groups(type)) return ((const Input32 *)x)->start;
    const Input256 *large = x;
    return value_offset(type) == 128 ? large->byte_starts[group] : large->starts[group];
}

// ---- Streams ----

// AVX-512 can broadcast within the multiply, but gcc spends an instruction on it, and often a move.
INLINE Ints dot_input(Ints sum, Ints weights, const int8_t *four) {
#if VECTOR_BITS == 512 && defined(__AVX512VNNI__) // and not emulated
    __asm__("vpdpbusd %2%{1to16%}, %1, %0"
            : "+v"(sum)
            : "v"(weights), "m"(*(const int8_t(*)[4])four));
    return sum;
#else
    return DOT_BYTES(sum, weights, broadcast_32(four));
#endif
}

INLINE Ints stream_start(WeightType type, const void *x, int group) {
    const int offset = value_offset(type);
    Ints start = WIDE(set1_epi32)(group_start(type, x, group));
    if (has_groups(type) || !offset || offset == 128) return start;
    return WIDE(srai_epi32)(start, __builtin_ctz(128 / offset));
}

INLINE void dot_block(WeightType type, const Lanes *lanes, Packed *packed, const Ints *scales,
                      const uint8_t *const x[], int tokens, Ints *totals) {
    const Layout layout = layout_of(type);
    const int sum_parts = type == TYPE_Q5_K ? 1 : layout.group_parts; // those that come in turn
    Ints sums[MOST_STREAM_TOKENS];
    UNROLL
    for (int n = 0; n < layout.parts; n++) {
        prefetch_share(type, lanes, n);
        int part = load_part(type, lanes, n, packed), group = part / layout.group_parts;
        FOR_EACH_TOKEN(t, tokens) {
            if (part % sum_parts == 0) sums[t] = stream_start(type, x[t], group);
        }
        UNROLL
        for (int i = 0; i < 4; i++) {
            Ints weights = (Ints)unpack_vector(type, packed, part, i);
            FOR_EACH_TOKEN(t, tokens) {
                sums[t] = dot_input(sums[t], weights, input_values(type, x[t]) + 16 * part + 4 * i);
                SETTLE(sums[t]);
            }
        }
        if ((part + 1) % sum_parts) continue;
        FOR_EACH_TOKEN(t, tokens) {
            Ints total = has_groups(type) ? WIDE(mullo_epi32)(sums[t], scales[group]) : sums[t];
            if (n >= sum_parts) total = WIDE(add_epi32)(total, totals[t]);
            SETTLE(total);
            totals[t] = total;
        }
    }
}

// ---- Panels ----

// A tile is two vectors of rows. Its sums and totals take three quarters of the registers.
enum { TILE_ROWS = 2 * LANES, TILE_TOKENS = 3 * OCTETS, PANEL_COLUMNS = 1024 / OCTETS };

// A panel's block is a list of lines, each with 32 bits for every row of the tile.
typedef Ints Line[2];
enum {
    LINE_SCALE,
    LINE_MIN,
    LINE_VALUES,
    LINES_OF_32 = LINE_VALUES + 8,
    LINE_MIN_PAIRS = LINE_VALUES + 64,
    LINE_OFFSET_PAIRS = LINE_MIN_PAIRS + 8,
    LINE_GROUP_SCALES = LINE_OFFSET_PAIRS + 4,
    LINES_OF_256 = LINE_GROUP_SCALES + 16,
};
static_assert(PANEL_COLUMNS / 256 * LINES_OF_256 * sizeof(Line) <= MATMUL_SCRATCH_BYTES / 2,
              "the panel must fit, with room for a copy of the last rows");

INLINE int block_lines(WeightType type) {
    return has_groups(type) ? LINES_OF_256 : LINES_OF_32;
}

INLINE TileShape tile_shape(WeightType type) {
    return (TileShape){TILE_ROWS, TILE_TOKENS, block_columns(type), PANEL_COLUMNS};
}

INLINE void pack_groups(WeightType type, Groups groups, Line *lines, int side) {
    const int pairs = min_pair_count(type), count = group_count(type);
    UNROLL
    for (int pair = 0; pair < pairs; pair++) {
        lines[LINE_MIN_PAIRS + pair][side] = group_pair(type, groups.mins, pair);
        if (type == TYPE_Q4_K)
            lines[LINE_OFFSET_PAIRS + pair][side] = WIDE(mullo_epi16)(
                group_pair(type, groups.scales, pair), WIDE(set1_epi16)(Q4_K_OFFSET));
    }
    UNROLL
    for (int group = 0; group < count; group++)
        lines[LINE_GROUP_SCALES + group][side] =
            has_short_sums(type) ? pick_halves(type, groups.scales[group / 4], group % 4, -1)
                                 : widen_scale(type, &groups, group);
}

INLINE void pack_block(WeightType type, const Lanes *lanes, void *panel, size_t index, int side) {
    const Layout layout = layout_of(type);
    Line *lines = (Line *)panel + index * block_lines(type);
    Packed packed;
    const Head head = load_head(type, lanes, &packed);
    lines[LINE_SCALE][side] = (Ints)head.fold.scale;
    if (layout.has_min) lines[LINE_MIN][side] = (Ints)head.fold.min;
    if (has_groups(type)) pack_groups(type, head.groups, lines, side);
    // With one offset for all signed blocks of 32, their sums start straight from the input.
    const uint32_t raise = has_groups(type) || layout.has_min ? 0 : 128 - value_offset(type);
    UNROLL
    for (int n = 0; n < layout.parts; n++) {
        prefetch_share(type, lanes, n);
        int part = load_part(type, lanes, n, &packed);
        UNROLL
        for (int i = 0; i < 4; i++)
            lines[LINE_VALUES + 4 * part + i][side] =
                (Ints)(unpack_vector(type, &packed, part, i) + raise * 0x01010101);
    }
}

// The inner loop of prefill: one group's sums, for both sides and every token.
INLINE void sum_group(WeightType type, const Line *lines, const Tile *tile, size_t at, int group,
                      Ints sums[TILE_TOKENS][2]) {
    const int vectors = 4 * layout_of(type).group_parts;
    size_t low_start = at + offsetof(Input256, low_starts) + group * sizeof(int16_t);
    if (type == TYPE_Q4_K) HIDE(low_start);
    UNROLL
    for (int t = 0; t < TILE_TOKENS; t++)
        sums[t][0] = sums[t][1] =
            type == TYPE_Q4_K ? broadcast_32(tile->inputs[t] + low_start)
                              : WIDE(set1_epi32)(group_start(type, tile->inputs[t] + at, group));
    UNROLL
    for (int i = 0; i < vectors; i++) {
        int vector = group * vectors + i;
        Ints left = lines[LINE_VALUES + vector][0];
        Ints right = lines[LINE_VALUES + vector][1];
        UNROLL
        for (int t = 0; t < TILE_TOKENS; t++) {
            Ints inputs = broadcast_32(input_values(type, tile->inputs[t] + at) + 4 * vector);
            sums[t][0] = DOT_BYTES(sums[t][0], left, inputs);
            sums[t][1] = DOT_BYTES(sums[t][1], right, inputs);
            PIN(sums[t][0]);
            PIN(sums[t][1]);
            if (has_groups(type)) SETTLE(sums[t][1]);
        }
    }
}

INLINE Ints add_scaled(WeightType type, Ints total, Ints sum, Ints scale) {
    if (has_short_sums(type)) return DOT_WORDS(total, sum, scale);
    return WIDE(add_epi32)(total, WIDE(mullo_epi32)(sum, scale));
}

// Adds the products of lines of pairs with the sums of the input's groups.
INLINE Ints add_pairs(WeightType type, Ints total, const Line *lines, int side, const Input256 *x) {
    const int pairs = min_pair_count(type);
    UNROLL
    for (int pair = 0; pair < pairs; pair++)
        total = DOT_WORDS(total, lines[pair][side], broadcast_32(group_sums(type, x) + 2 * pair));
    return total;
}

INLINE Floats fold_lines(WeightType type, Floats out, Ints total, const Line *lines, int side,
                         const void *x) {
    if (type == TYPE_Q4_K) total = add_pairs(type, total, lines + LINE_OFFSET_PAIRS, side, x);
    Floats x_scale = (Floats)broadcast_32(x);
    out = fuse(WIDE(cvtepi32_ps)(total), (Floats)lines[LINE_SCALE][side] * x_scale, out);
    if (!layout_of(type).has_min) return out;
    Floats min = (Floats)lines[LINE_MIN][side];
    if (!has_groups(type)) return fuse(min, splat(((const Input32 *)x)->sum), out);
    Ints mins = add_pairs(type, (Ints)splat(0), lines + LINE_MIN_PAIRS, side, x);
    return fuse(WIDE(cvtepi32_ps)(mins), min * x_scale, out);
}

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
        for (int group = 0; group < group_count(type); group++) {
            sum_group(type, lines, tile, at, group, sums);
            FOR_EACH_SUM(t, side) {
                Ints scale = lines[LINE_GROUP_SCALES + group][side];
                totals[t][side] = add_scaled(type, totals[t][side], sums[t][side], scale);
                PIN(totals[t][side]);
            }
        }
        FOR_EACH_SUM(t, side) {
            float *out = tile->out + t * tile->out_stride + side * LANES;
            Floats sum = WIDE(loadu_ps)(out);
            sum = fold_lines(type, sum, totals[t][side], lines, side, tile->inputs[t] + at);
            SETTLE(sum);
            WIDE(storeu_ps)(out, sum);
        }
        lines += LINES_OF_256;
    }
}

INLINE void multiply_tile(WeightType type, const void *panel, const Tile *tile) {
    const Tile own = *tile; // the stores cannot alias a copy
    if (!has_groups(type))
        multiply_tile_32(type, panel, &own);
    else
        multiply_tile_256(type, panel, &own);
}
