// Walks quantized weights LANES rows at a time: to multiply a few tokens, and to pack a panel.
// The including file defines the three functions declared here, and tiling.h's two for a tile.
#pragma once

#include "kernels/tiling.h"
#include "kernels/x86/unpack.h"

enum { PREFETCH_BYTES = IS_ROOMY ? 384 : 256 };

// A tile has two vectors of rows, its sides.
// NOLINTBEGIN(bugprone-macro-parentheses): `side` is a name to declare
#define FOR_EACH_SIDE(side) \
    UNROLL                  \
    for (int side = 0; side < 2; side++)
// NOLINTEND(bugprone-macro-parentheses)
#define FOR_EACH_SUM(t, side) FOR_EACH_TOKEN(t, TILE_TOKENS) FOR_EACH_SIDE(side)

// A group's scale, in the form that dot_block multiplies by.
INLINE Ints widen_scale(WeightType type, const Groups *groups, int group);
// Each lane's integer sum with each token's block, its groups scaled.
INLINE void dot_block(WeightType type, const Lanes *lanes, Packed *packed, const Ints *scales,
                      const uint8_t *const x[], int tokens, Ints *totals);
// Fills a side of one of the panel's blocks.
INLINE void pack_block(WeightType type, const Lanes *lanes, void *panel, size_t index, int side);

INLINE Ints broadcast_32(const void *four_bytes) {
    return WIDE(set1_epi32)(word_at(four_bytes));
}

INLINE Ints input_vector(WeightType type, const void *x, int vector) {
    return broadcast_32(input_values(type, x) + 4 * vector);
}

// How many vectors hold a block's minimums, two to a lane, and the input's sums that they multiply.
INLINE int min_pair_count(WeightType type) {
    return layout_of(type).has_min ? group_count(type) / 2 : 0;
}

INLINE const int16_t *group_sums(WeightType type, const Input256 *x) {
    return layout_of(type).group_parts == 1 ? x->part_sums : x->sums;
}

INLINE Ints add_min_pair(WeightType type, Ints mins, Ints weights, const void *x, int pair) {
    Ints sums = broadcast_32(group_sums(type, x) + 2 * pair);
    return WIDE(add_epi32)(mins, WIDE(madd_epi16)(weights, sums));
}

INLINE Floats fold_block(WeightType type, Floats out, Ints sum, Ints mins, const Fold *fold,
                         const void *x) {
    Floats x_scale = repeat_float(x);
    out = fuse(WIDE(cvtepi32_ps)(sum), WIDE(mul_ps)(fold->scale, x_scale), out);
    if (!layout_of(type).has_min) return out;
    if (!has_groups(type)) return fuse(fold->min, splat(((const Input32 *)x)->sum), out);
    return fuse(WIDE(cvtepi32_ps)(mins), WIDE(mul_ps)(fold->min, x_scale), out);
}

// Lane i reads row first + i * spacing. With eight lanes, those past the end repeat the last row.
INLINE Lanes lanes_at(const Matmul *task, size_t row_bytes, size_t first, size_t spacing,
                      size_t ahead) {
    Lanes lanes = {.ahead = ahead};
#if VECTOR_BITS == 512
    lanes.first = task->weights + first * row_bytes;
    lanes.stride = spacing * row_bytes;
#else
    UNROLL
    for (int i = 0; i < LANES; i++)
        lanes.rows[i] = task->weights + MIN(first + i * spacing, task->rows - 1) * row_bytes;
#endif
    return lanes;
}

// Blocks of 32 share cache lines. Eight rows ask at once, and any others half a line later.
INLINE void prefetch_block(WeightType type, const Lanes *lanes) {
    const size_t size = layout_of(type).block_bytes;
    if (has_groups(type)) return;
    if (lanes->offset % CACHE_LINE < size) prefetch_octet(lanes, 0);
    if (OCTETS > 1 && (lanes->offset + CACHE_LINE / 2) % CACHE_LINE < size)
        prefetch_octet(lanes, 1);
}

// A block of 256 asks for a row at a time, between its parts: all at once, they would leave the
// vector pipes idle.
INLINE void prefetch_share(WeightType type, const Lanes *lanes, int n) {
    const size_t size = layout_of(type).block_bytes;
    const int parts_per_row = 16 / LANES;
    if (!has_groups(type) || n % parts_per_row) return;
    const uint8_t *block = lane_block(lanes, n / parts_per_row);
    UNROLL
    for (size_t line = 0; line < size; line += CACHE_LINE) prefetch(block, lanes->ahead + line);
}

// Where a block needs every register for its values, the rest waits in the task's scratch.
typedef struct {
    Fold fold;
    Floats outs[MOST_STREAM_TOKENS];
    Ints totals[MOST_STREAM_TOKENS], mins[MOST_STREAM_TOKENS], scales[16];
} Waiting;

INLINE void prepare_groups(WeightType type, Groups groups, const uint8_t *const x[], int tokens,
                           Waiting *waiting) {
    const int count = group_count(type), pairs = min_pair_count(type);
    UNROLL
    for (int group = 0; group < count; group++)
        waiting->scales[group] = widen_scale(type, &groups, group);
    Ints mins[MOST_STREAM_TOKENS] = {0};
    UNROLL
    for (int pair = 0; pair < pairs; pair++) {
        Ints weights = group_pair(type, groups.mins, pair);
        FOR_EACH_TOKEN(t, tokens) {
            mins[t] = add_min_pair(type, mins[t], weights, x[t], pair);
            PIN(mins[t]);
        }
    }
    if (!pairs) return;
    FOR_EACH_TOKEN(t, tokens) waiting->mins[t] = mins[t];
}

INLINE void add_block(WeightType type, const Lanes *lanes, const uint8_t *const x[], int tokens,
                      Waiting *waiting) {
    prefetch_block(type, lanes);
    Packed packed = {0};
    Ints in_registers[MOST_STREAM_TOKENS];
    const bool is_crowded = !IS_ROOMY && tokens > 1 && (has_groups(type) || type == TYPE_Q5_1);
    Ints *totals = is_crowded ? waiting->totals : in_registers;
    const Head head = load_head(type, lanes, &packed);
    waiting->fold.scale = head.fold.scale;
    if (layout_of(type).has_min) waiting->fold.min = head.fold.min;
    if (has_groups(type)) prepare_groups(type, head.groups, x, tokens, waiting);
    dot_block(type, lanes, &packed, waiting->scales, x, tokens, totals);
    FOR_EACH_TOKEN(t, tokens) {
        waiting->outs[t] =
            fold_block(type, waiting->outs[t], totals[t], waiting->mins[t], &waiting->fold, x[t]);
    }
}

// Each lane takes its own share of the rows, since memory is fastest with several long streams.
INLINE void multiply_streams(WeightType type, const Matmul *task, int tokens) {
    const size_t block_bytes = layout_of(type).block_bytes;
    const size_t row_bytes = task->columns / block_columns(type) * block_bytes;
    const size_t spacing = DIVIDE_UP(task->rows, LANES);
    const bool is_crowded = has_groups(type) || (!IS_ROOMY && (type == TYPE_Q5_0 || tokens > 1));
    for (size_t first = 0; first < spacing; first++) {
        Lanes lanes = lanes_at(task, row_bytes, first, spacing, PREFETCH_BYTES);
        Waiting in_registers = {0}, *waiting = is_crowded ? task->scratch : &in_registers;
        FOR_EACH_TOKEN(t, tokens) waiting->outs[t] = splat(0);
        for (const uint8_t *x = task->inputs; lanes.offset < row_bytes; x += input_bytes(type)) {
            const uint8_t *blocks[MOST_STREAM_TOKENS];
            FOR_EACH_TOKEN(t, tokens) blocks[t] = x + t * task->input_stride;
            add_block(type, &lanes, blocks, tokens, waiting);
            lanes.offset += block_bytes;
        }
        FOR_EACH_TOKEN(t, tokens) {
            float outs[LANES];
            WIDE(storeu_ps)(outs, waiting->outs[t]);
            scatter_outputs(task, t, outs, first, spacing);
        }
    }
}

// Where sixteen lanes would pass the task's last row, they read a copy of the panel's blocks.
INLINE Lanes lanes_of_side(WeightType type, const Matmul *task, const PanelPlace *place, int side) {
    const size_t block_bytes = layout_of(type).block_bytes;
    const size_t row_bytes = task->columns / block_columns(type) * block_bytes;
    const size_t first = place->row + LANES * side * place->spacing;
    const size_t offset = place->first_block * block_bytes;
#if VECTOR_BITS == 512
    if (first + (LANES - 1) * place->spacing >= task->rows) {
        uint8_t *copy = (uint8_t *)task->scratch + MATMUL_SCRATCH_BYTES / 2;
        const size_t size = place->blocks * block_bytes;
        for (size_t i = 0; i < LANES; i++) {
            size_t row = MIN(first + i * place->spacing, task->rows - 1);
            memcpy(copy + i * size, task->weights + row * row_bytes + offset, size);
        }
        return (Lanes){.first = copy, .stride = size};
    }
#endif
    Lanes lanes = lanes_at(task, row_bytes, first, place->spacing, place->ahead);
    lanes.offset = offset;
    return lanes;
}

INLINE void pack_panel(WeightType type, const Matmul *task, PanelPlace place) {
    for (int side = 0; side < (int)tile_shape(type).rows / LANES; side++) {
        Lanes lanes = lanes_of_side(type, task, &place, side);
        for (size_t b = 0; b < place.blocks; b++) {
            prefetch_block(type, &lanes);
            pack_block(type, &lanes, task->scratch, b, side);
            lanes.offset += layout_of(type).block_bytes;
        }
    }
}
