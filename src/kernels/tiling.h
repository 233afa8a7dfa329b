// The loops around a quantized product, for a file that defines the four functions declared here.
// A few tokens stream the weights from where they lie. More tokens unpack them once into a
// panel, small enough to stay in the first-level cache, and run register tiles over it.
#pragma once

#include <assert.h>

#include "kernels/layout.h"

// With enough registers, streams take more tokens, but their rows only in whole vectors.
#ifdef WIDE_STREAMS
enum { MOST_STREAM_TOKENS = 4, STREAM_ROW_UNIT = 16 };
#define FOR_EACH_STREAM_COUNT(X, name) X(name, 1) X(name, 2) X(name, 3) X(name, 4)
#else
enum { MOST_STREAM_TOKENS = 2, STREAM_ROW_UNIT = 1 };
#define FOR_EACH_STREAM_COUNT(X, name) X(name, 1) X(name, 2)
#endif
enum { MOST_TILE_ROWS = 32, MOST_TILE_TOKENS = 8 };
// Of each row. To ask memory for more at once would stall the packing.
enum { SHORT_PANEL_BYTES = 288 };

typedef struct {
    size_t rows, tokens;
    size_t block_columns, panel_columns;
} TileShape;

// A whole tile, even at the edge of the product.
typedef struct {
    const uint8_t *inputs[MOST_TILE_TOKENS]; // each token's, at the panel's first block
    size_t blocks;
    float *out; // the sums so far, which the tile carries on
    size_t out_stride;
} Tile;

// The blocks of a tile's rows that lie unpacked in the task's scratch.
typedef struct {
    size_t row, spacing; // the first row, and the step to each next one
    size_t first_block, blocks;
    size_t ahead; // how many bytes after each block to ask memory for
} PanelPlace;

// `tokens` is the task's, as a constant.
INLINE void multiply_streams(WeightType type, const Matmul *task, int tokens);
INLINE TileShape tile_shape(WeightType type);
// Rows past the task's last may be filled with anything.
INLINE void pack_panel(WeightType type, const Matmul *task, PanelPlace place);
INLINE void multiply_tile(WeightType type, const void *panel, const Tile *tile);

typedef void TileKernel(const void *panel, const Tile *tile);

typedef struct {
    void (*streams[MOST_STREAM_TOKENS])(const Matmul *task); // for each number of tokens
    void (*pack)(const Matmul *task, const PanelPlace *place);
    TileKernel *tile;
} TypeKernels;

// Stores a token's outputs for every `spacing`th row from `first` on.
INLINE void scatter_outputs(const Matmul *task, size_t token, const float *outs, size_t first,
                            size_t spacing) {
    for (size_t row = first; row < task->rows; row += spacing)
        task->out[token * task->out_stride + row] = *outs++;
}

static void copy_sums(float *to, size_t to_stride, const float *from, size_t from_stride,
                      size_t rows, size_t tokens) {
    for (size_t t = 0; t < tokens; t++)
        memcpy(to + t * to_stride, from + t * from_stride, rows * sizeof *to);
}

// At an edge the tile runs on a copy of its sums.
static void multiply_edge(TileKernel *kernel, const void *panel, Tile tile, size_t rows,
                          size_t tokens) {
    float whole[MOST_TILE_TOKENS * MOST_TILE_ROWS] = {0}, *out = tile.out;
    size_t out_stride = tile.out_stride;
    copy_sums(whole, MOST_TILE_ROWS, out, out_stride, rows, tokens);
    tile.out = whole;
    tile.out_stride = MOST_TILE_ROWS;
    kernel(panel, &tile);
    copy_sums(out, out_stride, whole, MOST_TILE_ROWS, rows, tokens);
}

// Points a tile at the tokens from `first` on. Its spare ones repeat the task's last.
INLINE void aim_tile(Tile *tile, const Matmul *task, const PanelPlace *place, size_t first) {
    const uint8_t *inputs = task->inputs + place->first_block * input_bytes(task->type);
    tile->blocks = place->blocks;
    for (size_t t = 0; t < tile_shape(task->type).tokens; t++)
        tile->inputs[t] = inputs + MIN(first + t, task->tokens - 1) * task->input_stride;
}

static void multiply_panel(TileKernel *kernel, const Matmul *task, const PanelPlace *place) {
    const TileShape shape = tile_shape(task->type);
    const size_t rows = MIN(task->rows - place->row, shape.rows);
    Tile tile = {.out_stride = task->out_stride};
    for (size_t token = 0; token < task->tokens; token += shape.tokens) {
        size_t tokens = MIN(task->tokens - token, shape.tokens);
        aim_tile(&tile, task, place, token);
        tile.out = task->out + token * task->out_stride + place->row;
        if (rows == shape.rows && tokens == shape.tokens)
            kernel(task->scratch, &tile);
        else
            multiply_edge(kernel, task->scratch, tile, rows, tokens);
    }
}

// A panel's columns of the inputs stay in the second-level cache while all rows pass by.
static void multiply_many(const TypeKernels *kernels, const Matmul *task) {
    const TileShape shape = tile_shape(task->type);
    const size_t panel_blocks = shape.panel_columns / shape.block_columns;
    const size_t row_blocks = task->columns / shape.block_columns;
    PanelPlace place = {.spacing = 1,
                        .ahead = shape.rows * weight_row_bytes(task->type, task->columns)};
    for (size_t token = 0; token < task->tokens; token++)
        memset(task->out + token * task->out_stride, 0, task->rows * sizeof(float));
    for (; place.first_block < row_blocks; place.first_block += panel_blocks) {
        place.blocks = MIN(panel_blocks, row_blocks - place.first_block);
        for (place.row = 0; place.row < task->rows; place.row += shape.rows) {
            kernels->pack(task, &place);
            multiply_panel(kernels->tile, task, &place);
        }
    }
}

// Each of a tile's rows is a stream through its own share of the matrix. Panels are short, so that
// packing and multiplying take turns often, and memory is never left idle.
static void multiply_few(const TypeKernels *kernels, const Matmul *task) {
    const TileShape shape = tile_shape(task->type);
    const size_t panel_blocks = SHORT_PANEL_BYTES / layout_of(task->type).block_bytes;
    const size_t row_blocks = task->columns / shape.block_columns;
    PanelPlace place = {.spacing = DIVIDE_UP(task->rows, shape.rows), .ahead = SHORT_PANEL_BYTES};
    Tile tile = {.out_stride = shape.rows};
    for (; place.row < place.spacing; place.row++) {
        float sums[(MATMUL_FEW_TOKENS + MOST_TILE_TOKENS) * MOST_TILE_ROWS];
        memset(sums, 0, ROUND_UP(task->tokens, shape.tokens) * shape.rows * sizeof *sums);
        for (place.first_block = 0; place.first_block < row_blocks;
             place.first_block += panel_blocks) {
            place.blocks = MIN(panel_blocks, row_blocks - place.first_block);
            kernels->pack(task, &place);
            for (size_t token = 0; token < task->tokens; token += shape.tokens) {
                aim_tile(&tile, task, &place, token);
                tile.out = sums + token * shape.rows;
                kernels->tile(task->scratch, &tile);
            }
        }
        for (size_t t = 0; t < task->tokens; t++)
            scatter_outputs(task, t, sums + t * shape.rows, place.row, place.spacing);
    }
}

static void multiply_fewest(const TypeKernels *kernels, const Matmul *task) {
    Matmul whole = *task, rest = *task;
    rest.rows %= STREAM_ROW_UNIT;
    whole.rows -= rest.rows;
    kernels->streams[task->tokens - 1](&whole);
    if (!rest.rows) return;
    rest.weights += whole.rows * weight_row_bytes(task->type, task->columns);
    rest.out += whole.rows;
    multiply_few(kernels, &rest);
}

// clang-format off
#define FOR_EACH_QUANTIZED_TYPE(X)                             \
    X(Q8_0) X(Q4_0) X(Q4_1) X(Q5_0) X(Q5_1) X(IQ4_NL) X(MXFP4) \
    X(Q2_K) X(Q3_K) X(Q4_K) X(Q5_K) X(Q6_K) X(IQ4_XS)
// clang-format on

// Each is a function of its own, so that it has every register to itself.
#define DEFINE_STREAMS(name, tokens)                            \
    static void streams_##tokens##_##name(const Matmul *task) { \
        multiply_streams(TYPE_##name, task, tokens);            \
    }
#define DEFINE_KERNELS(name)                                               \
    FOR_EACH_STREAM_COUNT(DEFINE_STREAMS, name)                            \
    static void pack_##name(const Matmul *task, const PanelPlace *place) { \
        pack_panel(TYPE_##name, task, *place);                             \
    }                                                                      \
    NOINLINE void tile_##name(const void *panel, const Tile *tile) {       \
        multiply_tile(TYPE_##name, panel, tile);                           \
    }
#define LIST_STREAMS(name, tokens) streams_##tokens##_##name,
#define LIST_KERNELS(name) \
    [TYPE_##name] = {{FOR_EACH_STREAM_COUNT(LIST_STREAMS, name)}, pack_##name, tile_##name},

FOR_EACH_QUANTIZED_TYPE(DEFINE_KERNELS)

static void matmul_quantized(const Matmul *task) {
    static const TypeKernels table[TYPE_COUNT] = {FOR_EACH_QUANTIZED_TYPE(LIST_KERNELS)};
    const TypeKernels *kernels = &table[task->type];
    assert(kernels->pack && kernels->tile);
    if (task->tokens <= MOST_STREAM_TOKENS)
        multiply_fewest(kernels, task);
    else if (task->tokens <= MATMUL_FEW_TOKENS)
        multiply_few(kernels, task);
    else
        multiply_many(kernels, task);
}
