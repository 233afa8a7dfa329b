// Attention's two products and its softmax. Lanes lie across cache positions, then across the
// head's dimensions, so no sum crosses lanes.
#include "kernels/avx2/avx2.h"

enum { MOST_ROWS = 6, MOST_VECTORS = 8 };

INLINE void combine_tile(WeightType type, const Combine *task, size_t row, int rows, size_t column,
                         int vectors) {
    const size_t value_bytes = type == TYPE_F16 ? 2 : 4;
    const float *factors = task->factors + row * task->factor_stride;
    float *out = task->out + row * task->out_stride + column;
    __m256 sums[MOST_ROWS][MOST_VECTORS];
    UNROLL
    for (int r = 0; r < rows; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r][v] = task->accumulate ? _mm256_loadu_ps(out + r * task->out_stride + 8 * v)
                                          : _mm256_setzero_ps();
    }
    const uint8_t *cache = task->cache + column * value_bytes;
    size_t ahead = column * task->depth * value_bytes;
    for (size_t k = 0; k < task->depth; k++, cache += task->cache_stride * value_bytes) {
        UNROLL
        for (size_t line = 0; line < 8 * vectors * value_bytes; line += 64)
            prefetch(task->upcoming, ahead + line);
        ahead += 8 * vectors * value_bytes;
        __m256 cached[MOST_VECTORS];
        UNROLL
        for (int v = 0; v < vectors; v++) cached[v] = load_floats(type, cache, 8 * v);
        UNROLL
        for (int r = 0; r < rows; r++) {
            __m256 factor = _mm256_set1_ps(factors[r * task->factor_stride + k]);
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[r][v] = _mm256_fmadd_ps(factor, cached[v], sums[r][v]);
        }
    }
    UNROLL
    for (int r = 0; r < rows; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            _mm256_storeu_ps(out + r * task->out_stride + 8 * v, sums[r][v]);
    }
}

// Few rows take wider tiles, so that enough sums are in flight to hide the latency of an FMA.
INLINE void combine_rows(WeightType type, const Combine *task, size_t row, int rows) {
    const int widest = rows == 1 ? 8 : rows == 2 ? 4 : 2;
    size_t column = 0;
    for (; column + 8 * widest <= task->columns; column += 8 * widest)
        combine_tile(type, task, row, rows, column, widest);
    for (; widest > 2 && column < task->columns; column += COMBINE_COLUMN_UNIT)
        combine_tile(type, task, row, rows, column, 2);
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

void avx2_combine(const Combine *task) {
    Combine local = *task; // the stores cannot alias a copy, so its fields stay in registers
    if (task->type == TYPE_F16)
        combine_all(TYPE_F16, &local);
    else
        combine_all(TYPE_F32, &local);
}

void avx2_softmax_tile(float *scores, size_t begin, size_t end, RunningSoftmax *softmax, float *out,
                       size_t width) {
    size_t first = begin / 8 * 8, last = ROUND_UP(end, 8);
    for (size_t i = first; i < begin; i++) scores[i] = -INFINITY;
    for (size_t i = end; i < last; i++) scores[i] = -INFINITY;
    __m256 top = _mm256_set1_ps(softmax->max), lanes = _mm256_setzero_ps();
    for (size_t i = first; i < last; i += 8) top = _mm256_max_ps(_mm256_loadu_ps(scores + i), top);
    float max = max_across(top);
    for (size_t i = first; i < last; i += 8) {
        __m256 weight = exp_lanes(_mm256_sub_ps(_mm256_loadu_ps(scores + i), _mm256_set1_ps(max)));
        _mm256_storeu_ps(scores + i, weight);
        lanes = _mm256_add_ps(lanes, weight);
    }
    if (max > softmax->max) {
        __m256 shrink = exp_lanes(_mm256_set1_ps(softmax->max - max));
        for (size_t i = 0; i < width; i += 8)
            _mm256_storeu_ps(out + i, _mm256_mul_ps(_mm256_loadu_ps(out + i), shrink));
        softmax->sum *= _mm256_cvtss_f32(shrink);
        softmax->max = max;
    }
    softmax->sum += add_across(lanes);
}
