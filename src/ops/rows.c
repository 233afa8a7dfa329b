// The ops that treat each row by itself.
#include "ops/ops.h"

typedef struct {
    const Step *step;
    Rows out, in;
    size_t size;
    const Matrix *table;
    const float *gain;
    float epsilon;
    const Rope *rope;
} RowOp;

// Finds the run that holds a row, and makes `row` an index into it.
static const StepRun *run_of(const Step *step, size_t *row) {
    const StepRun *run = step->runs;
    while (*row >= run->count) *row -= run++->count;
    return run;
}

static void embed_row(void *context, size_t row) {
    const RowOp *op = context;
    float *out = row_at(op->out, row);
    const StepRun *run = run_of(op->step, &row);
    Matrix entry = matrix_rows(op->table, (size_t)run->tokens[row], 1);
    weights_decode(entry.type, entry.data, entry.columns, out);
}

void op_embed(Step *step, Rows out, const Matrix *table) {
    step_each_row(step, embed_row, &(RowOp){.step = step, .out = out, .table = table});
    step_trace(step, table->name, out);
}

static void norm_row(void *context, size_t row) {
    const RowOp *op = context;
    for (size_t at = 0; at < op->out.width; at += op->size)
        op->step->kernels->rms_norm(row_at(op->out, row) + at, row_at(op->in, row) + at, op->gain,
                                    op->size, op->epsilon);
}

void op_rms_norm(Step *step, Rows out, Rows x, const float *gain, size_t size, float epsilon) {
    RowOp op = {.step = step, .out = out, .in = x, .size = size, .gain = gain, .epsilon = epsilon};
    step_each_row(step, norm_row, &op);
    step_trace(step, "rms_norm", out);
}

static void angles_row(void *context, size_t row) {
    const RowOp *op = context;
    float *out = row_at(op->out, row);
    const StepRun *run = run_of(op->step, &row);
    float position = (float)(run->cache->length + row);
    for (size_t i = 0; i < op->rope->pairs; i++) {
        double sine, cosine;
        // The angle is rounded to a float, as it was in training.
        sin_cos(position * op->rope->frequencies[i], &sine, &cosine);
        out[i] = (float)cosine * op->rope->magnitude;
        out[op->rope->pairs + i] = (float)sine * op->rope->magnitude;
    }
}

Rows op_rope_angles(Step *step, const Rope *rope) {
    Rows angles = step_rows(step, 2 * rope->pairs);
    step_each_row(step, angles_row, &(RowOp){.step = step, .out = angles, .rope = rope});
    return angles;
}

static inline void rotate(float *restrict x, size_t spacing, size_t partner,
                          const float *restrict angles, size_t pairs) {
    for (size_t i = 0; i < pairs; i++) {
        float a = x[i * spacing], b = x[i * spacing + partner];
        x[i * spacing] = a * angles[i] - b * angles[pairs + i];
        x[i * spacing + partner] = b * angles[i] + a * angles[pairs + i];
    }
}

static void rope_row(void *context, size_t row) {
    const RowOp *op = context;
    size_t pairs = op->rope->pairs;
    for (size_t at = 0; at < op->out.width; at += op->size)
        if (op->rope->adjacent)
            rotate(row_at(op->out, row) + at, 2, 1, row_at(op->in, row), pairs);
        else
            rotate(row_at(op->out, row) + at, 1, pairs, row_at(op->in, row), pairs);
}

void op_rope(Step *step, Rows x, size_t head_size, const Rope *rope, Rows angles) {
    step_each_row(step, rope_row,
                  &(RowOp){.out = x, .in = angles, .size = head_size, .rope = rope});
    step_trace(step, "rope", x);
}

void op_keep_outputs(Step *step, const Rows *rows, size_t count) {
    if (!step_is_live(step)) return;
    size_t kept = 0, end = 0;
    for (const StepRun *run = step->runs; run < step->runs + step->run_count; run++) {
        end += run->count;
        for (size_t i = 0; i < count; i++)
            memmove(row_at(rows[i], kept), row_at(rows[i], end - run->outputs),
                    run->outputs * rows[i].stride * sizeof(float));
        kept += run->outputs;
    }
    step->rows = kept;
}
