// The products in which every row meets the same matrices.
#include <assert.h>

#include "ops/product.h"

enum { MOST_PROJECTIONS = 4 };

Matrix matrix_rows(const Matrix *matrix, size_t first, size_t count) {
    Matrix part = *matrix;
    part.rows = count;
    part.data += first * weight_row_bytes(matrix->type, matrix->columns);
    if (part.bias) part.bias += first;
    return part;
}

static void run_on_all_rows(Step *step, Product product) {
    product.inputs = step->rows;
    for (size_t i = 0; i < product.part_count; i++) product.parts[i].count = step->rows;
    product_run(step, &product);
    for (size_t i = 0; i < product.part_count; i++) {
        const ProductPart *part = &product.parts[i];
        step_trace(step, part->gate ? "ffn_gate and ffn_up" : part->matrix->name, part->out);
    }
}

static void multiply(Step *step, Rows out, Rows x, const Matrix *matrix, bool accumulate) {
    ProductPart part = {.matrix = matrix, .out = out};
    run_on_all_rows(step,
                    (Product){.x = x, .parts = &part, .part_count = 1, .accumulate = accumulate});
}

void op_project(Step *step, Rows x, const Projection *projections, size_t count) {
    assert(count <= MOST_PROJECTIONS);
    ProductPart parts[MOST_PROJECTIONS];
    for (size_t i = 0; i < count; i++)
        parts[i] = (ProductPart){.matrix = projections[i].matrix, .out = projections[i].out};
    run_on_all_rows(step, (Product){.x = x, .parts = parts, .part_count = count});
}

void op_matmul(Step *step, Rows out, Rows x, const Matrix *matrix) {
    multiply(step, out, x, matrix, false);
}

void op_matmul_add(Step *step, Rows sum, Rows x, const Matrix *matrix) {
    multiply(step, sum, x, matrix, true);
}

void op_ffn(Step *step, Rows out, Rows x, const Ffn *ffn, Activation activation, bool accumulate) {
    size_t mark = step->scratch_used;
    Rows hidden = step_rows(step, ffn->up.rows);
    ProductPart part = {.matrix = &ffn->up, .gate = &ffn->gate, .out = hidden};
    run_on_all_rows(step,
                    (Product){.x = x, .parts = &part, .part_count = 1, .activation = activation});
    multiply(step, out, hidden, &ffn->down, accumulate);
    step->scratch_used = mark;
}
