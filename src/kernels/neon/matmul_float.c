// F32, F16 and BF16 weights, read where they lie. Each output has two vectors of partial sums.
#include "kernels/neon/neon.h"

enum { MOST_ROWS = 4, MOST_TOKENS = 4, PREFETCH_BYTES = 512 };

// Adds the columns after the last whole eight, and then the lanes.
NOINLINE float finish_sum(WeightType type, const uint8_t *weights, const float *x, size_t columns,
                          float32x4_t low, float32x4_t high) {
    float lanes[8];
    vst1q_f32(lanes, low);
    vst1q_f32(lanes + 4, high);
    for (size_t i = 0, k = columns / 8 * 8; i < columns % 8; i++, k++)
        lanes[i] = fmaf(weight_as_float(type, weights, k), x[k], lanes[i]);
    return sum_lanes(lanes);
}

// Rows first, first + spacing, ... against consecutive tokens. Rows past the end repeat the last.
INLINE void multiply_tile(WeightType type, const Matmul *task, size_t first, size_t spacing,
                          int rows, size_t token, int tokens) {
    const size_t value_bytes = type == TYPE_F32 ? 4 : 2, columns = task->columns;
    const uint8_t *weights[MOST_ROWS];
    const float *x[MOST_TOKENS];
    float32x4_t sums[MOST_ROWS][MOST_TOKENS][2];
    UNROLL
    for (int t = 0; t < tokens; t++)
        x[t] = (const float *)(task->inputs + (token + t) * task->input_stride);
    UNROLL
    for (int r = 0; r < rows; r++) {
        weights[r] =
            task->weights + MIN(first + r * spacing, task->rows - 1) * columns * value_bytes;
        UNROLL
        for (int t = 0; t < tokens; t++) sums[r][t][0] = sums[r][t][1] = vdupq_n_f32(0);
    }
    for (size_t k = 0; k + 8 <= columns; k += 8) {
        float32x4x2_t wide[MOST_ROWS];
        UNROLL
        for (int r = 0; r < rows; r++) {
            if (tokens == 1) prefetch(weights[r], k * value_bytes + PREFETCH_BYTES);
            wide[r] = load_floats(type, weights[r], k);
        }
        UNROLL
        for (int i = 0; i < 2 * tokens; i++) {
            int half = i / tokens, t = i % tokens;
            float32x4_t inputs = vld1q_f32(x[t] + k + 4 * half);
            UNROLL
            for (int r = 0; r < rows; r++) {
                sums[r][t][half] = vfmaq_f32(sums[r][t][half], wide[r].val[half], inputs);
                SETTLE(sums[r][t][half]);
            }
        }
    }
    UNROLL
    for (int i = 0; i < rows * tokens; i++) {
        int r = i / tokens, t = i % tokens;
        size_t row = first + r * spacing;
        if (row >= task->rows) break;
        float32x4_t low = sums[r][t][0], high = sums[r][t][1];
        task->out[(token + t) * task->out_stride + row] =
            columns % 8 ? finish_sum(type, weights[r], x[t], columns, low, high)
                        : add_across(low, high);
    }
}

// The tallest tile that fits the registers. A lone token takes its rows from far apart, since
// memory is fastest with several long streams.
INLINE void multiply_tokens(WeightType type, const Matmul *task, size_t token, int tokens) {
    const int rows = tokens <= 2 ? MOST_ROWS : 3;
    size_t tiles = DIVIDE_UP(task->rows, rows);
    for (size_t i = 0; i < tiles; i++)
        multiply_tile(type, task, tokens == 1 ? i : i * rows, tokens == 1 ? tiles : 1, rows, token,
                      tokens);
}

INLINE void multiply(WeightType type, const Matmul *task) {
    size_t token = 0;
    for (; token + MOST_TOKENS <= task->tokens; token += MOST_TOKENS)
        multiply_tokens(type, task, token, MOST_TOKENS);
    if (token + 3 == task->tokens) multiply_tokens(type, task, token, 3);
    if (token + 2 == task->tokens) multiply_tokens(type, task, token, 2);
    if (token + 1 == task->tokens) multiply_tokens(type, task, token, 1);
}

void neon_matmul_float(const Matmul *task) {
    switch (task->type) {
    case TYPE_F32: multiply(TYPE_F32, task); break;
    case TYPE_F16: multiply(TYPE_F16, task); break;
    default: multiply(TYPE_BF16, task);
    }
}
