// The reference kernels. The order of each floating-point operation here is the definition.
#include "kernels/kernels.h"

// Returns the block's scale.
static float quantize_block(const float *x, size_t count, int8_t *values) {
    uint32_t bits = 0; // as integers, so that a NaN is the largest
    for (size_t i = 0; i < count; i++) bits = MAX(bits, float_bits(x[i]) & INT32_MAX);
    float largest = float_from_bits(bits);
    if (!isfinite(largest) || largest < INPUT_TINY) {
        memset(values, 0, count);
        return isfinite(largest) ? 0 : NAN;
    }
    float inverse = 127 / largest;
    for (size_t i = 0; i < count; i++)
        values[i] = (int8_t)(x[i] * inverse + ROUNDING_BIAS - ROUNDING_BIAS);
    return largest / 127;
}

// Returns the plain sum of the values.
static int fill_bias(const int8_t *values, size_t count, int offset, int16_t bias[2]) {
    int sums[2] = {0};
    for (size_t i = 0; i < count; i++) sums[i >> 1 & 1] += values[i];
    for (int i = 0; i < 2; i++) bias[i] = (int16_t)(-offset * sums[i]);
    return sums[0] + sums[1];
}

static void quantize_32(const float *x, size_t count, void *blocks) {
    for (Input32 *block = blocks; count; count -= 32, x += 32, block++) {
        block->scale = quantize_block(x, 32, block->values);
        block->sum =
            block->scale * (float)fill_bias(block->values, 32, INPUT_32_OFFSET, block->bias);
    }
}

static void quantize_256(const float *x, size_t count, void *blocks) {
    for (Input256 *block = blocks; count; count -= 256, x += 256, block++) {
        block->scale = quantize_block(x, 256, block->values);
        for (int g = 0; g < 16; g++)
            block->part_sums[g] =
                (int16_t)fill_bias(block->values + 16 * g, 16, INPUT_256_OFFSET, block->bias[g]);
    }
}

// Column k goes to lane k % 8.
static void matmul_float(const Matmul *task) {
    for (size_t row = 0; row < task->rows; row++) {
        const uint8_t *weights = task->weights + row * weight_row_bytes(task->type, task->columns);
        for (size_t token = 0; token < task->tokens; token++) {
            const float *x = (const float *)(task->inputs + token * task->input_stride);
            float lanes[8] = {0};
            for (size_t k = 0; k < task->columns; k++)
                lanes[k % 8] = fmaf(weight_as_float(task->type, weights, k), x[k], lanes[k % 8]);
            task->out[token * task->out_stride + row] = sum_lanes(lanes);
        }
    }
}

static int32_t dot_groups(const UnpackedBlock *weights, const int8_t *values, int groups) {
    int32_t total = 0;
    for (int g = 0; g < groups; g++) {
        int32_t sum = 0;
        for (int i = 16 * g; i < 16 * g + 16; i++) sum += weights->values[i] * values[i];
        total += sum * weights->group_scales[g];
    }
    return total;
}

static float fold_32(float sum, const UnpackedBlock *weights, const Input32 *x) {
    sum = fmaf((float)dot_groups(weights, x->values, 2), weights->scale * x->scale, sum);
    return weights->has_min ? fmaf(weights->min, x->sum, sum) : sum;
}

static float fold_256(float sum, const UnpackedBlock *weights, const Input256 *x) {
    sum = fmaf((float)dot_groups(weights, x->values, 16), weights->scale * x->scale, sum);
    if (!weights->has_min) return sum;
    int32_t mins = 0;
    for (int g = 0; g < 16; g++) mins += weights->group_mins[g] * x->part_sums[g];
    return fmaf((float)mins, weights->min * x->scale, sum);
}

// Each block gives exact integer sums, which are folded into the output from first to last.
static void matmul_quantized(const Matmul *task) {
    const WeightTypeInfo *info = &weight_types[task->type];
    const uint8_t *weights = task->weights;
    UnpackedBlock block = {0};
    for (size_t row = 0; row < task->rows; row++)
        for (size_t b = 0; b < task->columns / info->block_values; b++) {
            block_unpack(task->type, weights, &block);
            weights += info->block_bytes;
            for (size_t token = 0; token < task->tokens; token++) {
                const void *x = task->inputs + token * task->input_stride;
                float *out = &task->out[token * task->out_stride + row];
                float sum = b ? *out : 0;
                *out = info->block_values == 32 ? fold_32(sum, &block, (const Input32 *)x + b)
                                                : fold_256(sum, &block, (const Input256 *)x + b);
            }
        }
}

static void combine(const Combine *task) {
    for (size_t row = 0; row < task->rows; row++) {
        float *out = task->out + row * task->out_stride;
        if (!task->accumulate) memset(out, 0, task->columns * sizeof *out);
        for (size_t k = 0; k < task->depth; k++)
            for (size_t i = 0; i < task->columns; i++) {
                float cached = weight_as_float(task->type, task->cache, k * task->cache_stride + i);
                out[i] = fmaf(task->factors[row * task->factor_stride + k], cached, out[i]);
            }
    }
}

static void softmax_tile(float *scores, size_t begin, size_t end, RunningSoftmax *softmax,
                         float *out, size_t width) {
    float max = softmax->max, lanes[8] = {0};
    for (size_t i = begin; i < end; i++) max = scores[i] > max ? scores[i] : max;
    for (size_t i = begin; i < end; i++) {
        scores[i] = exp_float(scores[i] - max);
        lanes[i % 8] += scores[i];
    }
    if (max > softmax->max) {
        float shrink = exp_float(softmax->max - max);
        for (size_t i = 0; i < width; i++) out[i] *= shrink;
        softmax->sum *= shrink;
        softmax->max = max;
    }
    softmax->sum += sum_lanes(lanes);
}

static void delta_rule(DeltaRule *task) {
    for (size_t j = 0; j < DELTA_COLUMNS; j++) {
        float *column = task->state + j, recalled = 0, seen = 0;
        for (size_t i = 0; i < task->size; i++) {
            recalled = fmaf(task->key[i], column[i * DELTA_COLUMNS], recalled);
            seen = fmaf(task->query[i], column[i * DELTA_COLUMNS], seen);
        }
        float delta = (task->values[j] - recalled * task->decay) * task->beta;
        for (size_t i = 0; i < task->size; i++, column += DELTA_COLUMNS)
            *column = fmaf(task->key[i], delta, *column * task->decay);
        task->values[j] = fmaf(task->overlap, delta, seen * task->decay);
    }
}

static void rms_norm(float *out, const float *x, const float *gain, size_t count, float epsilon) {
    float lanes[8] = {0};
    for (size_t i = 0; i < count; i++) lanes[i % 8] = fmaf(x[i], x[i], lanes[i % 8]);
    float scale = 1 / sqrtf(sum_lanes(lanes) / (float)count + epsilon);
    for (size_t i = 0; i < count; i++) out[i] = x[i] * scale * gain[i];
}

static void swiglu(float *out, const float *gate, const float *up, size_t count) {
    for (size_t i = 0; i < count; i++) out[i] = gate[i] / (1 + exp_float(-gate[i])) * up[i];
}

static void narrow(Half *out, const float *x, size_t count) {
    for (size_t i = 0; i < count; i++) out[i] = half_from_float(x[i]);
}

static void exponentiate(float *out, const float *x, size_t count, float shift, float scale) {
    for (size_t i = 0; i < count; i++) out[i] = exp_float((x[i] - shift) * scale);
}

static RowSummary summarize(const float *x, size_t count) {
    RowSummary summary = {.finite = true, .max = -INFINITY};
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(x[i])) return (RowSummary){.finite = false};
        summary.max = MAX(summary.max, x[i]);
    }
    for (size_t i = 0; i < count; i++) summary.ties += x[i] == summary.max;
    return summary;
}

const Kernels scalar_kernels = {
    .name = "scalar",
    .quantize = {[INPUT_32] = quantize_32, [INPUT_256] = quantize_256},
    .matmul = {matmul_float, matmul_quantized, matmul_quantized},
    .combine = combine,
    .softmax_tile = softmax_tile,
    .delta_rule = delta_rule,
    .rms_norm = rms_norm,
    .swiglu = swiglu,
    .narrow = narrow,
    .exponentiate = exponentiate,
    .summarize = summarize,
};
