// Gated DeltaNet, token by token: the chunked form would round differently for each chunk size.
// A layer's state is each value head's matrix, in strips of DELTA_COLUMNS columns, and then the
// convolution's last inputs.
#include "ops/ops.h"

enum { CHANNELS_PER_TASK = 512 };

// What one token does to one value head.
typedef struct {
    float overlap, decay, beta;
} Gates;

typedef struct {
    const Step *step;
    const DeltaNet *net;
    Rows out, inputs, mixed, decays, strengths;
    const float *ones, *query_gain, *key_gain;
    Gates *gates; // [row][value head]
} Job;

static size_t strips_per_head(const DeltaNet *net) {
    return DIVIDE_UP(net->value_size, DELTA_COLUMNS);
}

static size_t strip_values(const DeltaNet *net) {
    return net->key_size * DELTA_COLUMNS;
}

static size_t matrix_values(const DeltaNet *net) {
    return net->value_heads * strips_per_head(net) * strip_values(net);
}

size_t delta_channels(const DeltaNet *net) {
    return 2 * net->key_heads * net->key_size + net->value_heads * net->value_size;
}

size_t delta_state_values(const DeltaNet *net) {
    return matrix_values(net) + (net->tap_count - 1) * delta_channels(net);
}

static void keep_for_snapshot(const Job *job, const StepRun *run, size_t at, size_t count) {
    if (run->snapshot)
        memcpy(kv_state(run->snapshot, job->step->layer) + at,
               kv_state(run->cache, job->step->layer) + at, count * sizeof(float));
}

static void add_products(float *restrict sum, const float *restrict a, const float *restrict b,
                         size_t count) {
    for (size_t i = 0; i < count; i++) sum[i] += a[i] * b[i];
}

// A run's inputs from `channel` on, numbered from the oldest that the state remembers.
static float *input_at(const Job *job, const StepRun *run, size_t first_row, size_t number,
                       size_t channel) {
    size_t remembered = job->net->tap_count - 1;
    if (number >= remembered) return row_at(job->inputs, first_row + number - remembered) + channel;
    return kv_state(run->cache, job->step->layer) + matrix_values(job->net) +
           number * job->inputs.width + channel;
}

static void convolve(void *context, size_t index, unsigned thread) {
    (void)thread;
    const Job *job = context;
    const DeltaNet *net = job->net;
    size_t channels = job->inputs.width, first = index * CHANNELS_PER_TASK, row = 0;
    size_t count = MIN(CHANNELS_PER_TASK, channels - first);
    for (const StepRun *run = job->step->runs; row < job->step->rows; row += run++->count) {
        for (size_t token = 0; token < run->count; token++) {
            float *out = row_at(job->mixed, row + token) + first;
            memset(out, 0, count * sizeof *out);
            for (size_t tap = 0; tap < net->tap_count; tap++)
                add_products(out, net->taps + tap * channels + first,
                             input_at(job, run, row, token + tap, first), count);
            job->step->kernels->swiglu(out, out, job->ones, count);
        }
        for (size_t i = 0; i + 1 < net->tap_count; i++) {
            memmove(input_at(job, run, row, i, first),
                    input_at(job, run, row, run->count + i, first), count * sizeof(float));
            keep_for_snapshot(job, run, matrix_values(net) + i * channels + first, count);
        }
    }
}

static const float *query_of(const Job *job, size_t row, size_t value_head) {
    const DeltaNet *net = job->net;
    size_t head = net->heads_cycle ? value_head % net->key_heads
                                   : value_head / (net->value_heads / net->key_heads);
    return row_at(job->mixed, row) + head * net->key_size;
}

static float dot(const float *a, const float *b, size_t count) {
    float lanes[8] = {0};
    size_t i = 0;
    for (; i + 8 <= count; i += 8) add_products(lanes, a + i, b + i, 8);
    add_products(lanes, a + i, b + i, count - i);
    return sum_lanes(lanes);
}

static float softplus(float x) {
    return x < 20 ? (float)log_double(1 + exp_double(MAX(x, -80))) : x;
}

// Gives queries and keys their lengths, and works out each head's gates.
static void prepare_row(void *context, size_t row) {
    const Job *job = context;
    const DeltaNet *net = job->net;
    size_t size = net->key_size, keys = net->key_heads * size;
    for (size_t at = 0; at < 2 * keys; at += size) {
        float *x = row_at(job->mixed, row) + at;
        job->step->kernels->rms_norm(x, x, at < keys ? job->query_gain : job->key_gain, size,
                                     1e-6F / (float)size);
    }
    for (size_t head = 0; head < net->value_heads; head++) {
        const float *query = query_of(job, row, head);
        float exponent =
            net->rates[head] * softplus(row_at(job->decays, row)[head] + net->biases[head]);
        job->gates[row * net->value_heads + head] = (Gates){
            .overlap = dot(query, query + keys, size),
            .decay = exponent < -40 ? 0 : exp_float(exponent), // subnormal products are slow
            .beta = 1 / (1 + exp_float(-row_at(job->strengths, row)[head])),
        };
    }
}

// A strip stays in the first-level cache while all of a run's tokens pass.
static void recur(void *context, size_t strip, unsigned thread) {
    (void)thread;
    const Job *job = context;
    const DeltaNet *net = job->net;
    size_t head = strip / strips_per_head(net),
           first = strip % strips_per_head(net) * DELTA_COLUMNS;
    size_t bytes = MIN(DELTA_COLUMNS, net->value_size - first) * sizeof(float), row = 0;
    size_t keys = net->key_heads * net->key_size, column = head * net->value_size + first;
    for (const StepRun *run = job->step->runs; row < job->step->rows; run++) {
        float *state = kv_state(run->cache, job->step->layer) + strip * strip_values(net);
        for (size_t end = row + run->count; row < end; row++) {
            const float *query = query_of(job, row, head);
            Gates gates = job->gates[row * net->value_heads + head];
            DeltaRule task = {state,         net->key_size, query,      query + keys,
                              gates.overlap, gates.decay,   gates.beta, {0}};
            memcpy(task.values, row_at(job->mixed, row) + 2 * keys + column, bytes);
            job->step->kernels->delta_rule(&task);
            memcpy(row_at(job->out, row) + column, task.values, bytes);
        }
        keep_for_snapshot(job, run, strip * strip_values(net), strip_values(net));
    }
}

void op_delta_net(Step *step, Rows out, Rows channels, Rows decays, Rows strengths,
                  const DeltaNet *net) {
    size_t mark = step->scratch_used;
    Job job = {step, net, out, channels, .decays = decays, .strengths = strengths};
    job.mixed = step_rows(step, channels.width);
    job.ones = step_repeat(step, CHANNELS_PER_TASK, 1);
    // An RMS norm leaves a length of sqrt(size). Keys want 1, and queries 1 / sqrt(size).
    job.key_gain = step_repeat(step, net->key_size, 1 / sqrtf((float)net->key_size));
    job.query_gain = step_repeat(step, net->key_size, 1 / (float)net->key_size);
    job.gates = step_alloc(step, step->rows * net->value_heads * sizeof *job.gates);
    step_parallel(step, DIVIDE_UP(channels.width, CHANNELS_PER_TASK), convolve, &job);
    step_each_row(step, prepare_row, &job);
    step_parallel(step, net->value_heads * strips_per_head(net), recur, &job);
    step->scratch_used = mark;
    step_trace(step, "delta_net", out);
}
