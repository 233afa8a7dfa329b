// The loops around a quantized product, for a file that defines the four functions declared here.
// One token streams the weights from where they lie. More tokens unpack them once into a panel,
// small enough to stay in the first-level cache, and run register tiles over it.
#pragma once

#include "kernels/tuning.h"

enum { MOST_TILE_ROWS = 32, MOST_TILE_TOKENS = 8 };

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
    size_t row, first_block, blocks;
} PanelPlace;

INLINE void multiply_vector(WeightType type, const Matmul *task);
INLINE TileShape tile_shape(WeightType type);
// Rows past the task's last may be filled with anything.
INLINE void pack_panel(WeightType type, const Matmul *task, PanelPlace place);
INLINE void multiply_tile(WeightType type, const void *panel, const Tile *tile);

typedef void TileKernel(const void *panel, const Tile *tile);

static void copy_sums(float *to, size_t to_stride, const float *from, size_t from_stride,
                      size_t rows, size_t tokens) {
    for (size_t t = 0; t < tokens; t++)
        memcpy(to + t * to_stride, from + t * from_stride, rows * sizeof *to);
}

// At an edge the tile runs on a copy of its sums, and its spare tokens repeat the last.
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

INLINE void multiply_panel(TileShape shape, TileKernel *kernel, const Matmul *task,
                           PanelPlace place) {
    const size_t input_bytes = shape.block_columns == 32 ? sizeof(Input32) : sizeof(Input256);
    const uint8_t *inputs = task->inputs + place.first_block * input_bytes;
    size_t rows = MIN(task->rows - place.row, shape.rows);
    Tile tile = {.blocks = place.blocks, .out_stride = task->out_stride};
    for (size_t token = 0; token < task->tokens; token += shape.tokens) {
        size_t tokens = MIN(task->tokens - token, shape.tokens);
        for (size_t t = 0; t < shape.tokens; t++)
            tile.inputs[t] = inputs + (token + MIN(t, tokens - 1)) * task->input_stride;
        tile.out = task->out + token * task->out_stride + place.row;
        if (rows == shape.rows && tokens == shape.tokens)
            kernel(task->scratch, &tile);
        else
            multiply_edge(kernel, task->scratch, tile, rows, tokens);
    }
}

INLINE void multiply_matrix(WeightType type, TileKernel *kernel, const Matmul *task) {
    const TileShape shape = tile_shape(type);
    const size_t panel_blocks = shape.panel_columns / shape.block_columns;
    size_t row_blocks = task->columns / shape.block_columns;
    for (size_t token = 0; token < task->tokens; token++)
        memset(task->out + token * task->out_stride, 0, task->rows * sizeof(float));
    for (size_t first = 0; first < row_blocks; first += panel_blocks)
        for (size_t row = 0; row < task->rows; row += shape.rows) {
            PanelPlace place = {row, first, MIN(panel_blocks, row_blocks - first)};
            pack_panel(type, task, place);
            multiply_panel(shape, kernel, task, place);
        }
}

// clang-format off
#define FOR_EACH_QUANTIZED_TYPE(X)                             \
    X(Q8_0) X(Q4_0) X(Q4_1) X(Q5_0) X(Q5_1) X(IQ4_NL) X(MXFP4) \
    X(Q2_K) X(Q3_K) X(Q4_K) X(Q5_K) X(Q6_K) X(IQ4_XS)
// clang-format on

// A tile is a function of its own, so that it has every register to itself.
#define DEFINE_KERNELS(name)                                         \
    static void vector_##name(const Matmul *task) {                  \
        multiply_vector(TYPE_##name, task);                          \
    }                                                                \
    NOINLINE void tile_##name(const void *panel, const Tile *tile) { \
        multiply_tile(TYPE_##name, panel, tile);                     \
    }                                                                \
    static void matrix_##name(const Matmul *task) {                  \
        multiply_matrix(TYPE_##name, tile_##name, task);             \
    }
#define LIST_KERNELS(name) [TYPE_##name] = {vector_##name, matrix_##name},

FOR_EACH_QUANTIZED_TYPE(DEFINE_KERNELS)

static void matmul_quantized(const Matmul *task) {
    static void (*const kernels[TYPE_COUNT][2])(const Matmul *) = {
        FOR_EACH_QUANTIZED_TYPE(LIST_KERNELS)};
    kernels[task->type][task->tokens > 1](task);
}
