// The ops that families are written in. Each works on all the rows in play.
#pragma once

#include "format/modules.h"
#include "ops/activation.h"
#include "ops/step.h"

typedef struct {
    const char *name; // for traces
    WeightType type;
    size_t rows, columns;
    const uint8_t *data;
    const float *bias; // or NULL
} Matrix;

// Some of a matrix's rows, as a matrix.
Matrix matrix_rows(const Matrix *matrix, size_t first, size_t count);

// ---- Row by row ----

// Every kind of RoPE comes down to this.
typedef struct {
    size_t pairs; // the rest of a head does not rotate
    const float *frequencies;
    float magnitude;
    bool adjacent; // pairs are (2i, 2i + 1) rather than (i, i + pairs)
} Rope;

// Each token's row of the table, from `column` on, times `scale`.
void op_embed(Step *step, Rows out, const Matrix *table, size_t column, float scale);
// Normalizes each stretch of `size` values: a whole row, or each head. May work in place. Without
// a gain, it is 1.
void op_rms_norm(Step *step, Rows out, Rows x, const float *gain, size_t size, float epsilon);
// out = (a + b) * scale. `b` may be NO_ROWS.
void op_add(Step *step, Rows out, Rows a, Rows b, float scale);
// x *= activation(gate). A gate of width 1 serves the whole row.
void op_gate(Step *step, Rows x, Rows gate, Activation activation);
// x = cap * tanh(x / cap)
void op_soft_cap(Step *step, Rows x, float cap);
// Deals the stretches of `size` values to `even` and `odd` in turn.
void op_deal(Step *step, Rows even, Rows odd, Rows x, size_t size);
// The cosines, then the sines, for each row's position.
Rows op_rope_angles(Step *step, const Rope *rope);
void op_rope(Step *step, Rows x, size_t head_size, const Rope *rope, Rows angles);
// Takes the rows that need no logits out of play, moving the rest to the top of each of `rows`.
void op_keep_outputs(Step *step, const Rows *rows, size_t count);

// ---- Products ----

typedef struct {
    const Matrix *matrix;
    Rows out;
} Projection;

// out = down (activation(gate x) * up x)
typedef struct {
    Matrix gate, up, down;
} Ffn;

typedef struct {
    size_t count, active;
    bool normalize; // the chosen experts' weights sum to 1
    const Matrix *gates, *ups, *downs;
    const float *scales; // of each expert's result, or NULL
} Experts;

// Several matrices on one input, which is then quantized once.
void op_project(Step *step, Rows x, const Projection *projections, size_t count);
void op_matmul(Step *step, Rows out, Rows x, const Matrix *matrix);
void op_matmul_add(Step *step, Rows sum, Rows x, const Matrix *matrix);
// With `accumulate`, these two add their result to `out`. Without, `out` may be `x`.
void op_ffn(Step *step, Rows out, Rows x, const Ffn *ffn, Activation activation, bool accumulate);
// Each row goes to the experts with its highest `scores`, and is weighted by their softmax.
void op_experts(Step *step, Rows out, Rows x, Rows scores, const Experts *experts,
                Activation activation, bool accumulate);

// ---- Between tokens ----

typedef struct {
    size_t heads;
    float scale;
    const float *sinks; // for each head, a score that takes weight but has no value; or NULL
    size_t cache_layer; // its own, or an earlier one whose keys and values it borrows
    KvShape cache;
    bool both_ways; // a query also sees the rest of its run, as far ahead as it sees back
} Attention;

// Moves the keys and values into the cache, which may overwrite them here, and replaces each query
// with its result. A layer that borrows passes NO_ROWS.
void op_attention(Step *step, Rows queries, Rows keys, Rows values, const Attention *attention);

// Gated DeltaNet. Its channels are the queries, the keys and then the values.
typedef struct {
    size_t key_heads, key_size, value_heads, value_size;
    bool heads_cycle; // value head j takes key head j mod key_heads, rather than j / their ratio
    size_t tap_count;
    const float *taps;           // of the convolution: [tap][channel], the oldest first
    const float *rates, *biases; // of each value head's decay
} DeltaNet;

size_t delta_channels(const DeltaNet *net);
size_t delta_state_values(const DeltaNet *net);
// Convolves `channels`, and runs them through the state of `step->layer`.
// `decays` and `strengths` have a logit for each value head.
void op_delta_net(Step *step, Rows out, Rows channels, Rows decays, Rows strengths,
                  const DeltaNet *net);

// ---- For embedding models ----

typedef struct {
    const float *gain, *bias;
} LayerNorm;

void op_layer_norm(Step *step, Rows x, LayerNorm norm, float epsilon);
// Adds to each row the table's row for its position times `stride`: with 0, always the first.
void op_add_positions(Step *step, Rows x, const Matrix *table, size_t stride);
void op_activate(Step *step, Rows x, Activation activation);
// Leaves one row in play for each run that has any.
void op_pool(Step *step, Rows out, Rows x, Pooling pooling);
