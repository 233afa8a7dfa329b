// Attention's two products and its softmax. Lanes lie across cache positions, then across the
// head's dimensions, so no sum crosses lanes.
#include "kernels/neon/neon.h"

enum { MOST_ROWS = 6, MOST_VECTORS = 16 };

INLINE void combine_tile(WeightType type, const Combine *task, size_t row, int rows, size_t column,
                         int vectors) {
    const size_t value_bytes = type == TYPE_F16 ? 2 : 4, tile_bytes = 4 * vectors * value_bytes;
    const float *factors = task->factors + row * task->factor_stride;
    float *out = task->out + row * task->out_stride + column;
    float32x4_t sums[MOST_ROWS][MOST_VECTORS];
    UNROLL
    for (int r = 0; r < rows; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r][v] =
                task->accumulate ? vld1q_f32(out + r * task->out_stride + 4 * v) : vdupq_n_f32(0);
    }
    const uint8_t *cache = task->cache + column * value_bytes;
    size_t ahead = column * task->depth * value_bytes;
    for (size_t k = 0; k < task->depth; k++, cache += task->cache_stride * value_bytes) {
        HIDE(k);
        UNROLL
        for (size_t line = 0; line < tile_bytes; line += CACHE_LINE)
            prefetch(task->upcoming, ahead + line);
        ahead += tile_bytes;
        UNROLL
        for (int v = 0; v < vectors; v += 4) {
            float32x4x2_t cached[2] = {load_floats(type, cache, 4 * v),
                                       load_floats(type, cache, 4 * v + 8)};
            UNROLL
            for (int r = 0; r < rows; r++) {
                float factor = factors[r * task->factor_stride + k];
                UNROLL
                for (int i = 0; i < 4; i++) {
                    sums[r][v + i] = vfmaq_n_f32(sums[r][v + i], cached[i / 2].val[i % 2], factor);
                    SETTLE(sums[r][v + i]);
                }
            }
        }
    }
    UNROLL
    for (int r = 0; r < rows; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++) vst1q_f32(out + r * task->out_stride + 4 * v, sums[r][v]);
    }
}

// Few rows take wider tiles: four pipes need sixteen sums in flight to hide the latency of an FMA.
INLINE void combine_rows(WeightType type, const Combine *task, size_t row, int rows) {
    const int narrowest = COMBINE_COLUMN_UNIT / 4;
    const int widest = rows == 1 ? MOST_VECTORS : rows <= 3 ? 2 * narrowest : narrowest;
    size_t column = 0;
    for (; column + 4 * widest <= task->columns; column += 4 * widest)
        combine_tile(type, task, row, rows, column, widest);
    for (; widest > narrowest && column < task->columns; column += COMBINE_COLUMN_UNIT)
        combine_tile(type, task, row, rows, column, narrowest);
}

INLINE void combine_all(WeightType type, const Combine *task) {
    for (size_t row = 0, rows; row < task->rows; row += rows) {
        size_t left = task->rows - row;
        rows = left <= MOST_ROWS ? left : left <= 8 ? 4 : MOST_ROWS;
        switch (rows) {
        case 1: combine_rows(type, task, row, 1); break;
        case 2: combine_rows(type, task, row, 2); break;
        case 3: combine_rows(type, task, row, 3); break;
        case 4: combine_rows(type, task, row, 4); break;
        case 5: combine_rows(type, task, row, 5); break;
        default: combine_rows(type, task, row, MOST_ROWS);
        }
    }
}

void neon_combine(const Combine *task) {
    Combine local = *task; // the stores cannot alias a copy, so its fields stay in registers
    if (task->type == TYPE_F16)
        combine_all(TYPE_F16, &local);
    else
        combine_all(TYPE_F32, &local);
}

// Passes over a NaN in `x`, as the scalar comparison does.
INLINE float32x4_t larger(float32x4_t x, float32x4_t max) {
    return vbslq_f32(vcgtq_f32(x, max), x, max);
}

void neon_softmax_tile(float *scores, size_t begin, size_t end, RunningSoftmax *softmax, float *out,
                       size_t width) {
    size_t first = begin / 8 * 8, last = ROUND_UP(end, 8);
    for (size_t i = first; i < begin; i++) scores[i] = -INFINITY;
    for (size_t i = end; i < last; i++) scores[i] = -INFINITY;
    float32x4_t tops[2] = {vdupq_n_f32(softmax->max), vdupq_n_f32(softmax->max)}, lanes[2] = {0};
    for (size_t i = first; i < last; i += 8) {
        UNROLL
        for (int j = 0; j < 2; j++) tops[j] = larger(vld1q_f32(scores + i + 4 * j), tops[j]);
    }
    float max = vmaxvq_f32(vmaxq_f32(tops[0], tops[1]));
    for (size_t i = first; i < last; i += 8) {
        UNROLL
        for (int j = 0; j < 2; j++) {
            float *four = scores + i + 4 * j;
            float32x4_t weights = exp_lanes(vsubq_f32(vld1q_f32(four), vdupq_n_f32(max)));
            vst1q_f32(four, weights);
            lanes[j] = vaddq_f32(lanes[j], weights);
        }
    }
    if (max > softmax->max) {
        float32x4_t shrink = exp_lanes(vdupq_n_f32(softmax->max - max));
        for (size_t i = 0; i < width; i += 4)
            vst1q_f32(out + i, vmulq_f32(vld1q_f32(out + i), shrink));
        softmax->sum *= vgetq_lane_f32(shrink, 0);
        softmax->max = max;
    }
    softmax->sum += add_across(lanes[0], lanes[1]);
}
