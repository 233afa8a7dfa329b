// The ops that families are written in. Each works on all the rows in play.
#pragma once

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

// Every kind of RoPE comes down to this.
typedef struct {
    size_t pairs; // the rest of a head does not rotate
    const float *frequencies;
    float magnitude;
    bool adjacent; // pairs are (2i, 2i + 1) rather than (i, i + pairs)
} Rope;

typedef struct {
    size_t heads;
    size_t window; // how many positions a query sees, its own included; 0 is all
    float scale;
    KvShape cache;
} Attention;

typedef struct {
    const Matrix *matrix;
    Rows out;
} Projection;

void op_embed(Step *step, Rows out, const Matrix *table);
// Normalizes each stretch of `size` values: a whole row, or each head. May work in place.
void op_rms_norm(Step *step, Rows out, Rows x, const float *gain, size_t size, float epsilon);
// Several matrices on one input, which is then quantized once.
void op_project(Step *step, Rows x, const Projection *projections, size_t count);
void op_matmul(Step *step, Rows out, Rows x, const Matrix *matrix);
void op_matmul_add(Step *step, Rows sum, Rows x, const Matrix *matrix);
// out = silu(gate x) * up x
void op_swiglu(Step *step, Rows out, Rows x, const Matrix *gate, const Matrix *up);
// The cosines, then the sines, for each row's position.
Rows op_rope_angles(Step *step, const Rope *rope);
void op_rope(Step *step, Rows x, size_t head_size, const Rope *rope, Rows angles);
// Moves the keys and values into the cache of `step->layer`, which may overwrite them here, and
// replaces each query with its result.
void op_attention(Step *step, Rows queries, Rows keys, Rows values, const Attention *attention);
// Takes the rows that need no logits out of play, moving the rest to the top of each of `rows`.
void op_keep_outputs(Step *step, const Rows *rows, size_t count);
