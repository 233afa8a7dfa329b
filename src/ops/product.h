// Matrix products, as the ops of this folder run them: several at once, on one input.
#pragma once

#include "ops/ops.h"

// out[first..first + count) = matrix . input[first..first + count)
typedef struct {
    const Matrix *matrix;
    const Matrix *gate; // whose product, activated, multiplies the result; or NULL
    size_t first, count;
    Rows out;

    size_t tile_rows, tile_tokens, row_tiles, first_task; // product_run's own
} ProductPart;

typedef struct {
    Rows x;
    size_t inputs;
    const uint32_t *sources; // the row of `x` that each input is; NULL for the rows in order
    ProductPart *parts;
    size_t part_count;
    Activation activation;
    bool accumulate;
} Product;

void product_run(Step *step, const Product *product);
