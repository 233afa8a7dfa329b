// F32, F16 and BF16 weights, read where they lie. Each output has one vector of partial sums.
#include "kernels/avx2/avx2.h"

enum { TILE_ROWS = 4, TILE_TOKENS = 3, STREAMS = 8, PREFETCH_BYTES = 512 };

// Rows first, first + spacing, ... against consecutive tokens. Rows past the end repeat the last.
INLINE void multiply_tile(WeightType type, const Matmul *task, size_t first, size_t spacing,
                          int rows, size_t token, int tokens) {
    const size_t value_bytes = type == TYPE_F32 ? 4 : 2, columns = task->columns;
    const uint8_t *weights[STREAMS];
    const float *x[TILE_TOKENS];
    __m256 sums[STREAMS][TILE_TOKENS];
    UNROLL
    for (int t = 0; t < tokens; t++)
        x[t] = (const float *)(task->inputs + (token + t) * task->input_stride);
    UNROLL
    for (int r = 0; r < rows; r++) {
        weights[r] =
            task->weights + MIN(first + r * spacing, task->rows - 1) * columns * value_bytes;
        UNROLL
        for (int t = 0; t < tokens; t++) sums[r][t] = _mm256_setzero_ps();
    }
    size_t k = 0;
    for (; k + 8 <= columns; k += 8) {
        UNROLL
        for (int r = 0; r < rows; r++) {
            if (rows == STREAMS) prefetch(weights[r], k * value_bytes + PREFETCH_BYTES);
            __m256 w = load_floats(type, weights[r], k);
            UNROLL
            for (int t = 0; t < tokens; t++)
                sums[r][t] = _mm256_fmadd_ps(w, _mm256_loadu_ps(x[t] + k), sums[r][t]);
        }
    }
    UNROLL
    for (int r = 0; r < rows; r++) {
        UNROLL
        for (int t = 0; t < tokens; t++) {
            __m256 sum = sums[r][t];
            if (k < columns) {
                float lanes[8];
                _mm256_storeu_ps(lanes, sum);
                for (size_t i = k; i < columns; i++)
                    lanes[i - k] =
                        fmaf(weight_as_float(type, weights[r], i), x[t][i], lanes[i - k]);
                sum = _mm256_loadu_ps(lanes);
            }
            size_t row = first + r * spacing;
            if (row < task->rows) task->out[(token + t) * task->out_stride + row] = add_across(sum);
        }
    }
}

INLINE void multiply(WeightType type, const Matmul *task) {
    size_t token = 0;
    for (; token + TILE_TOKENS <= task->tokens; token += TILE_TOKENS)
        for (size_t row = 0; row < task->rows; row += TILE_ROWS)
            multiply_tile(type, task, row, 1, TILE_ROWS, token, TILE_TOKENS);
    for (size_t row = 0; token + 2 == task->tokens && row < task->rows; row += TILE_ROWS)
        multiply_tile(type, task, row, 1, TILE_ROWS, token, 2);
    size_t spacing = DIVIDE_UP(task->rows, STREAMS);
    for (size_t row = 0; token + 1 == task->tokens && row < spacing; row++)
        multiply_tile(type, task, row, spacing, STREAMS, token, 1);
}

void avx2_matmul_float(const Matmul *task) {
    switch (task->type) {
    case TYPE_F32: multiply(TYPE_F32, task); break;
    case TYPE_F16: multiply(TYPE_F16, task); break;
    default: multiply(TYPE_BF16, task);
    }
}
