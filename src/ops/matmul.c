// Matrix products. The input is quantized once; each task then makes one tile of outputs in its
// thread's scratch, and finishes it on the way to the destination.
#include <assert.h>

#include "ops/ops.h"

enum {
    // Their inputs stay in the second-level cache while weights pass by.
    TILE_TOKENS = 11 * MATMUL_TOKEN_UNIT,
    TILE_VALUES = 128 * TILE_TOKENS,
    TASKS_PER_THREAD = 8,
    SMALLEST_TASK = 1 << 16, // multiply-adds; less costs more to hand over than to do
    LARGEST_TASK = 1 << 28,  // so that even a slow CPU reports progress often
};

typedef struct {
    uint8_t kernel[MATMUL_SCRATCH_BYTES];
    float tiles[2][TILE_VALUES];
} ThreadScratch;

typedef struct {
    Step *step;
    Rows x;
    const Projection *projections;
    size_t count;
    const Matrix *gate; // of the only projection, or NULL
    bool accumulate;

    uint8_t *inputs[INPUT_FORMAT_COUNT]; // NULL where no matrix takes the format
    ThreadScratch *scratch;
    size_t tile_rows, tile_tokens, row_tiles;
} Product;

typedef struct {
    size_t row, rows, token, tokens;
} Tile;

Matrix matrix_rows(const Matrix *matrix, size_t first, size_t count) {
    Matrix part = *matrix;
    part.rows = count;
    part.data += first * weight_row_bytes(matrix->type, matrix->columns);
    if (part.bias) part.bias += first;
    return part;
}

static void quantize_row(void *context, size_t row) {
    const Product *product = context;
    size_t columns = product->x.width;
    for (InputFormat format = INPUT_32; format < INPUT_FORMAT_COUNT; format++)
        if (product->inputs[format])
            product->step->kernels->quantize[format](row_at(product->x, row), columns,
                                                     product->inputs[format] +
                                                         row * input_row_bytes(format, columns));
}

static void prepare_inputs(Product *product) {
    bool wanted[INPUT_FORMAT_COUNT] = {false};
    for (size_t i = 0; i < product->count; i++)
        wanted[input_format(product->projections[i].matrix->type)] = true;
    if (product->gate) wanted[input_format(product->gate->type)] = true;
    Step *step = product->step;
    product->inputs[INPUT_F32] = (uint8_t *)product->x.data;
    for (InputFormat format = INPUT_32; format < INPUT_FORMAT_COUNT; format++)
        if (wanted[format])
            product->inputs[format] =
                step_alloc(step, step->rows * input_row_bytes(format, product->x.width));
    if (wanted[INPUT_32] || wanted[INPUT_256]) step_each_row(step, quantize_row, product);
}

static void add(float *restrict sum, const float *restrict x, size_t count) {
    for (size_t i = 0; i < count; i++) sum[i] += x[i];
}

static void multiply(const Product *product, const Matrix *matrix, Tile tile, float *out,
                     void *scratch) {
    Matrix part = matrix_rows(matrix, tile.row, tile.rows);
    InputFormat format = input_format(part.type);
    size_t stride = input_row_bytes(format, format == INPUT_F32 ? product->x.stride : part.columns);
    product->step->kernels->matmul[format](&(Matmul){
        .type = part.type,
        .weights = part.data,
        .rows = part.rows,
        .columns = part.columns,
        .inputs = product->inputs[format] + tile.token * stride,
        .input_stride = stride,
        .tokens = tile.tokens,
        .out = out,
        .out_stride = tile.rows,
        .scratch = scratch,
    });
    for (size_t t = 0; part.bias && t < tile.tokens; t++)
        add(out + t * tile.rows, part.bias, tile.rows);
}

static void run_tile(void *context, size_t index, unsigned thread) {
    const Product *product = context;
    Tile tile = {.token = index / product->row_tiles * product->tile_tokens,
                 .row = index % product->row_tiles * product->tile_rows};
    const Projection *projection = product->projections;
    while (tile.row >= projection->matrix->rows)
        tile.row -= ROUND_UP(projection->matrix->rows, product->tile_rows), projection++;
    tile.rows = MIN(product->tile_rows, projection->matrix->rows - tile.row);
    tile.tokens = MIN(product->tile_tokens, product->step->rows - tile.token);

    ThreadScratch *scratch = &product->scratch[thread];
    if (product->gate) multiply(product, product->gate, tile, scratch->tiles[1], scratch->kernel);
    multiply(product, projection->matrix, tile, scratch->tiles[0], scratch->kernel);
    for (size_t t = 0; t < tile.tokens; t++) {
        float *out = row_at(projection->out, tile.token + t) + tile.row;
        const float *result = scratch->tiles[0] + t * tile.rows;
        if (product->gate)
            product->step->kernels->swiglu(out, scratch->tiles[1] + t * tile.rows, result,
                                           tile.rows);
        else if (product->accumulate)
            add(out, result, tile.rows);
        else
            memcpy(out, result, tile.rows * sizeof *out);
    }
}

// Returns the number of tasks. Tiles only share out the work: they never change a result.
static size_t plan_tiles(Product *product) {
    size_t tokens = product->step->rows, rows = 0;
    for (size_t i = 0; i < product->count; i++) rows += product->projections[i].matrix->rows;
    size_t token_tiles = DIVIDE_UP(tokens, TILE_TOKENS);
    product->tile_tokens =
        token_tiles > 1 ? ROUND_UP(DIVIDE_UP(tokens, token_tiles), MATMUL_TOKEN_UNIT) : tokens;

    size_t row_cost = product->tile_tokens * product->x.width;
    size_t share = rows / (pool_size(product->step->pool) * TASKS_PER_THREAD);
    share = MAX(share, SMALLEST_TASK / row_cost);
    share = MIN(share, MIN(LARGEST_TASK / row_cost, TILE_VALUES / product->tile_tokens));
    product->tile_rows = MAX(share / MATMUL_ROW_UNIT, 1) * MATMUL_ROW_UNIT;
    for (size_t i = 0; i < product->count; i++)
        product->row_tiles += DIVIDE_UP(product->projections[i].matrix->rows, product->tile_rows);
    return product->row_tiles * DIVIDE_UP(tokens, product->tile_tokens);
}

static void run_product(Product *product) {
    Step *step = product->step;
    size_t mark = step->scratch_used;
    product->scratch = step_alloc(step, pool_size(step->pool) * sizeof(ThreadScratch));
    prepare_inputs(product);
    if (step_is_live(step)) step_parallel(step, plan_tiles(product), run_tile, product);
    step->scratch_used = mark;
    for (size_t i = 0; i < product->count; i++) {
        const Projection *projection = &product->projections[i];
        assert(projection->matrix->columns == product->x.width);
        step_trace(step, product->gate ? "ffn_gate and ffn_up" : projection->matrix->name,
                   projection->out);
    }
}

void op_project(Step *step, Rows x, const Projection *projections, size_t count) {
    run_product(&(Product){.step = step, .x = x, .projections = projections, .count = count});
}

void op_matmul(Step *step, Rows out, Rows x, const Matrix *matrix) {
    op_project(step, x, &(Projection){matrix, out}, 1);
}

void op_matmul_add(Step *step, Rows sum, Rows x, const Matrix *matrix) {
    Projection projection = {matrix, sum};
    run_product(&(Product){
        .step = step, .x = x, .projections = &projection, .count = 1, .accumulate = true});
}

void op_swiglu(Step *step, Rows out, Rows x, const Matrix *gate, const Matrix *up) {
    Projection projection = {up, out};
    run_product(
        &(Product){.step = step, .x = x, .projections = &projection, .count = 1, .gate = gate});
}
