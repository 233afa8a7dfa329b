// Attention's two products and its softmax. Lanes lie across cache positions, then across the
// head's dimensions, so no sum crosses lanes.
#pragma once

#include "kernels/x86/wide.h"

enum { MOST_ROWS = 6, MOST_VECTORS = 8, UNIT_VECTORS = COMBINE_COLUMN_UNIT / LANES };

INLINE void combine_tile(WeightType type, const Combine *task, size_t row, int rows, size_t column,
                         int vectors) {
    const size_t value_bytes = type == TYPE_F16 ? 2 : 4, tile_bytes = LANES * vectors * value_bytes;
    const float *factors = task->factors + row * task->factor_stride;
    float *out = task->out + row * task->out_stride + column;
    Floats sums[MOST_ROWS][MOST_VECTORS];
    UNROLL
    for (int r = 0; r < rows; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r][v] = task->accumulate ? WIDE(loadu_ps)(out + r * task->out_stride + LANES * v)
                                          : splat(0);
    }
    const uint8_t *cache = task->cache + column * value_bytes;
    size_t ahead = column * task->depth * value_bytes;
    for (size_t k = 0; k < task->depth; k++, cache += task->cache_stride * value_bytes) {
        UNROLL
        for (size_t line = 0; line < tile_bytes; line += CACHE_LINE)
            prefetch(task->upcoming, ahead + line);
        ahead += tile_bytes;
        Floats cached[MOST_VECTORS];
        UNROLL
        for (int r = 0; r < rows; r++) {
            Floats factor = splat(factors[r * task->factor_stride + k]);
            UNROLL
            for (int v = 0; v < vectors; v++) {
                if (r == 0) cached[v] = load_floats(type, cache, LANES * v);
                sums[r][v] = fuse(factor, cached[v], sums[r][v]);
                SETTLE(sums[r][v]);
            }
        }
    }
    UNROLL
    for (int r = 0; r < rows; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            WIDE(storeu_ps)(out + r * task->out_stride + LANES * v, sums[r][v]);
    }
}

// Tiles are as wide as the registers allow, up to a page of keys, so that enough sums are in flight
// to hide the latency of an FMA.
INLINE void combine_rows(WeightType type, const Combine *task, size_t row, int rows) {
    const int widest = LANES == 16 || rows == 2 ? 4 : rows == 1 ? 8 : 2;
    size_t column = 0;
    for (; column + LANES * widest <= task->columns; column += LANES * widest)
        combine_tile(type, task, row, rows, column, widest);
    for (; widest > UNIT_VECTORS && column < task->columns; column += COMBINE_COLUMN_UNIT)
        combine_tile(type, task, row, rows, column, UNIT_VECTORS);
}

// Each height is a function of its own, so that it has every register to itself. The stores cannot
// alias a copy of the task.
#define DEFINE_HEIGHT(rows)                                         \
    NOINLINE void combine_##rows(const Combine *task, size_t row) { \
        const Combine own = *task;                                  \
        if (own.type == TYPE_F16)                                   \
            combine_rows(TYPE_F16, &own, row, rows);                \
        else                                                        \
            combine_rows(TYPE_F32, &own, row, rows);                \
    }
DEFINE_HEIGHT(1)
DEFINE_HEIGHT(2)
DEFINE_HEIGHT(3)
DEFINE_HEIGHT(4)
DEFINE_HEIGHT(5)
DEFINE_HEIGHT(6)

void KERNEL(combine)(const Combine *task) {
    static void (*const heights[MOST_ROWS])(const Combine *, size_t) = {
        combine_1, combine_2, combine_3, combine_4, combine_5, combine_6};
    for (size_t row = 0, rows; row < task->rows; row += rows) {
        size_t left = task->rows - row;
        rows = left <= MOST_ROWS ? left : left <= 8 ? 4 : MOST_ROWS;
        heights[rows - 1](task, row);
    }
}

void KERNEL(softmax_tile)(float *scores, size_t begin, size_t end, RunningSoftmax *softmax,
                          float *out, size_t width) {
    size_t first = begin / LANES * LANES, last = ROUND_UP(end, LANES);
    for (size_t i = first; i < begin; i++) scores[i] = -INFINITY;
    for (size_t i = end; i < last; i++) scores[i] = -INFINITY;
    Floats top = splat(softmax->max);
    for (size_t i = first; i < last; i += LANES)
        top = WIDE(max_ps)(WIDE(loadu_ps)(scores + i), top);
    float max = max_across(_mm256_max_ps(octet_of(top, 0), octet_of(top, OCTETS - 1)));
    __m256 lanes = _mm256_setzero_ps();
    for (size_t i = first; i < last; i += LANES) {
        Floats weight = exp_lanes(WIDE(loadu_ps)(scores + i) - splat(max));
        WIDE(storeu_ps)(scores + i, weight);
        UNROLL
        for (int octet = 0; octet < OCTETS; octet++) lanes += octet_of(weight, octet);
    }
    if (max > softmax->max) {
        Floats shrink = exp_lanes(splat(softmax->max - max));
        for (size_t i = 0; i < width; i += LANES)
            WIDE(storeu_ps)(out + i, WIDE(loadu_ps)(out + i) * shrink);
        softmax->sum *= shrink[0];
        softmax->max = max;
    }
    softmax->sum += add_across(lanes);
}
