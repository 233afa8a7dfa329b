// F32, F16 and BF16 weights, read where they lie. Each output has one octet of partial sums, so a
// vector holds one row or two.
#pragma once

#include "kernels/x86/wide.h"

enum {
    STREAMS = 8,
    PREFETCH_BYTES = 512,
    TILE_ROWS = 4 * OCTETS,
    TILE_TOKENS = OCTETS == 1 ? 3 : 4
};

// Adds the columns after the last whole octet, and then the lanes.
static float finish_sum(WeightType type, __m256 sum, const uint8_t *weights, const float *x,
                        size_t columns) {
    for (size_t k = columns / 8 * 8; k < columns; k++)
        sum[k % 8] = fmaf(weight_as_float(type, weights, k), x[k], sum[k % 8]);
    return add_across(sum);
}

// Rows first, first + spacing, ... against consecutive tokens. Rows past the end repeat the last.
INLINE void multiply_tile(WeightType type, const Matmul *task, size_t first, size_t spacing,
                          int rows, size_t token, int tokens) {
    const size_t value_bytes = type == TYPE_F32 ? 4 : 2, columns = task->columns;
    const size_t whole = columns / 8 * 8;
    const int vectors = rows / OCTETS;
    const uint8_t *weights[STREAMS];
    const float *x[TILE_TOKENS];
    Floats sums[STREAMS / OCTETS][TILE_TOKENS];
    UNROLL
    for (int t = 0; t < tokens; t++)
        x[t] = (const float *)(task->inputs + (token + t) * task->input_stride);
    UNROLL
    for (int r = 0; r < rows; r++) {
        weights[r] =
            task->weights + MIN(first + r * spacing, task->rows - 1) * columns * value_bytes;
        UNROLL
        for (int t = 0; t < tokens; t++) sums[r / OCTETS][t] = splat(0);
    }
    for (size_t k = 0; k != whole; k += 8) {
        HIDE(k);
        UNROLL
        for (int r = 0; r < rows; r++)
            if (tokens == 1) prefetch(weights[r], k * value_bytes + PREFETCH_BYTES);
        Floats inputs[TILE_TOKENS];
        UNROLL
        for (int t = 0; t < tokens; t++) inputs[t] = repeat_octet(x[t] + k);
        UNROLL
        for (int v = 0; v < vectors; v++) {
            Floats w = load_octets(type, weights + v * OCTETS, k);
            UNROLL
            for (int t = 0; t < tokens; t++) {
                sums[v][t] = fuse(w, inputs[t], sums[v][t]);
                SETTLE(sums[v][t]);
            }
        }
    }
    UNROLL
    for (int r = 0; r < rows; r++) {
        size_t row = first + r * spacing;
        UNROLL
        for (int t = 0; t < tokens; t++) {
            __m256 sum = octet_of(sums[r / OCTETS][t], r % OCTETS);
            if (row < task->rows)
                task->out[(token + t) * task->out_stride + row] =
                    columns % 8 ? finish_sum(type, sum, weights[r], x[t], columns)
                                : add_across(sum);
        }
    }
}

INLINE void multiply(WeightType type, const Matmul *task) {
    size_t token = 0;
    for (; token + TILE_TOKENS <= task->tokens; token += TILE_TOKENS)
        for (size_t row = 0; row < task->rows; row += TILE_ROWS)
            multiply_tile(type, task, row, 1, TILE_ROWS, token, TILE_TOKENS);
    for (; token + 2 <= task->tokens; token += 2)
        for (size_t row = 0; row < task->rows; row += TILE_ROWS)
            multiply_tile(type, task, row, 1, TILE_ROWS, token, 2);
    size_t spacing = DIVIDE_UP(task->rows, STREAMS);
    for (size_t row = 0; token < task->tokens && row < spacing; row++)
        multiply_tile(type, task, row, spacing, STREAMS, token, 1);
}

void KERNEL(matmul_float)(const Matmul *task) {
    switch (task->type) {
    case TYPE_F32: multiply(TYPE_F32, task); break;
    case TYPE_F16: multiply(TYPE_F16, task); break;
    default: multiply(TYPE_BF16, task);
    }
}
