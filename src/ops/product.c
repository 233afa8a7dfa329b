// The input is quantized once; each task then makes one tile of outputs in its thread's scratch,
// and finishes it on the way to the destination.
#include "ops/product.h"

#include <assert.h>

enum {
    // Their inputs stay in the second-level cache while weights pass by.
    TILE_TOKENS = 11 * MATMUL_TOKEN_UNIT,
    TILE_VALUES = 128 * TILE_TOKENS,
    TASKS_PER_THREAD = 8,
    SMALLEST_TASK = 1 << 16,           // multiply-adds; less costs more to hand over than to do
    LARGEST_TASK = 8192 * TILE_VALUES, // so that even a slow CPU reports progress often
    // Each thread's last task is cut into pieces, so that nobody waits long for a slow core.
    LAST_TASK_PIECES = 4,
};

typedef struct {
    uint8_t kernel[MATMUL_SCRATCH_BYTES];
    float tiles[2][TILE_VALUES];
} ThreadScratch;

typedef struct {
    const Kernels *kernels;
    const Product *product;
    uint8_t *copies[INPUT_FORMAT_COUNT]; // NULL where none is needed
    ThreadScratch *scratch;
    size_t whole_tasks; // those after are cut into pieces
} Job;

typedef struct {
    size_t row, rows, token, tokens;
} Tile;

static void copy_input(void *context, size_t index) {
    const Job *job = context;
    const Product *product = job->product;
    const float *x = row_at(product->x, product->sources ? product->sources[index] : index);
    for (InputFormat format = 0; format < INPUT_FORMAT_COUNT; format++) {
        if (!job->copies[format]) continue;
        size_t bytes = input_row_bytes(format, product->x.width);
        if (format == INPUT_F32)
            memcpy(job->copies[format] + index * bytes, x, bytes);
        else
            job->kernels->quantize[format](x, product->x.width,
                                           job->copies[format] + index * bytes);
    }
}

static void prepare_inputs(Step *step, Job *job) {
    const Product *product = job->product;
    const bool is_dry = !step->scratch; // and so cannot know which experts will come
    bool wanted[INPUT_FORMAT_COUNT] = {is_dry, is_dry, is_dry};
    for (size_t i = 0; i < product->part_count; i++) {
        const ProductPart *part = &product->parts[i];
        assert(part->matrix->columns == product->x.width);
        wanted[input_format(part->matrix->type)] = true;
        if (part->gate) wanted[input_format(part->gate->type)] = true;
    }
    if (!product->sources) wanted[INPUT_F32] = false;
    for (InputFormat format = 0; format < INPUT_FORMAT_COUNT; format++)
        if (wanted[format])
            job->copies[format] =
                step_alloc(step, product->inputs * input_row_bytes(format, product->x.width));
    if (wanted[INPUT_F32] || wanted[INPUT_32] || wanted[INPUT_256])
        step_each(step, product->inputs, copy_input, job);
}

static void add(float *restrict sum, const float *restrict x, size_t count) {
    for (size_t i = 0; i < count; i++) sum[i] += x[i];
}

static void multiply(const Job *job, const Matrix *matrix, Tile tile, float *out, void *scratch) {
    Matrix part = matrix_rows(matrix, tile.row, tile.rows);
    InputFormat format = input_format(part.type);
    const Rows *x = &job->product->x;
    const uint8_t *copy = job->copies[format];
    size_t stride = input_row_bytes(format, copy ? x->width : x->stride);
    job->kernels->matmul[format](&(Matmul){
        .type = part.type,
        .weights = part.data,
        .rows = part.rows,
        .columns = part.columns,
        .inputs = (copy ? copy : (const uint8_t *)x->data) + tile.token * stride,
        .input_stride = stride,
        .tokens = tile.tokens,
        .out = out,
        .out_stride = tile.rows,
        .scratch = scratch,
    });
    for (size_t t = 0; part.bias && t < tile.tokens; t++)
        add(out + t * tile.rows, part.bias, tile.rows);
}

// A piece may have no rows.
static Tile tile_of(const Job *job, size_t index, const ProductPart **found) {
    size_t beyond = index - MIN(index, job->whole_tasks);
    size_t task = index - beyond + beyond / LAST_TASK_PIECES;
    const ProductPart *part = &job->product->parts[job->product->part_count - 1];
    while (part->first_task > task) part--;
    *found = part;
    task -= part->first_task;
    Tile tile = {.token = task / part->row_tiles * part->tile_tokens,
                 .row = task % part->row_tiles * part->tile_rows};
    tile.rows = MIN(part->tile_rows, part->matrix->rows - tile.row);
    tile.tokens = MIN(part->tile_tokens, part->count - tile.token);
    tile.token += part->first;
    if (index < job->whole_tasks) return tile;
    size_t units = DIVIDE_UP(tile.rows, LAST_TASK_PIECES * MATMUL_ROW_UNIT);
    size_t piece = (tile.tokens <= MATMUL_FEW_TOKENS ? units | 1 : units) * MATMUL_ROW_UNIT;
    size_t skipped = MIN(beyond % LAST_TASK_PIECES * piece, tile.rows);
    tile.row += skipped;
    tile.rows = MIN(piece, tile.rows - skipped);
    return tile;
}

static void run_tile(void *context, size_t index, unsigned thread) {
    const Job *job = context;
    const Product *product = job->product;
    const ProductPart *part;
    Tile tile = tile_of(job, index, &part);
    if (!tile.rows) return;
    ThreadScratch *scratch = &job->scratch[thread];
    if (part->gate) multiply(job, part->gate, tile, scratch->tiles[1], scratch->kernel);
    multiply(job, part->matrix, tile, scratch->tiles[0], scratch->kernel);
    for (size_t t = 0; t < tile.tokens; t++) {
        float *out = row_at(part->out, tile.token + t) + tile.row;
        const float *result = scratch->tiles[0] + t * tile.rows;
        if (part->gate)
            activate(job->kernels, product->activation, out, scratch->tiles[1] + t * tile.rows,
                     result, tile.rows);
        else if (product->accumulate)
            add(out, result, tile.rows);
        else
            memcpy(out, result, tile.rows * sizeof *out);
    }
}

// Returns the number of tasks. Tiles only share out the work: they never change a result.
static size_t plan_tiles(const Product *product, size_t threads) {
    ProductPart *const end = product->parts + product->part_count;
    size_t cost = 0, tasks = 0;
    for (const ProductPart *part = product->parts; part < end; part++)
        cost += part->count * part->matrix->rows * product->x.width;
    size_t share = MIN(MAX(cost / (threads * TASKS_PER_THREAD), SMALLEST_TASK), LARGEST_TASK);
    for (ProductPart *part = product->parts; part < end; part++) {
        size_t tokens = part->count, token_tiles = DIVIDE_UP(tokens, TILE_TOKENS);
        part->tile_tokens =
            token_tiles > 1 ? ROUND_UP(DIVIDE_UP(tokens, token_tiles), MATMUL_TOKEN_UNIT) : tokens;
        size_t rows = MIN(share / product->x.width, TILE_VALUES) / part->tile_tokens;
        size_t units = MAX(rows / MATMUL_ROW_UNIT, 1);
        part->tile_rows = (tokens <= MATMUL_FEW_TOKENS ? (units - 1) | 1 : units) * MATMUL_ROW_UNIT;
        part->row_tiles = DIVIDE_UP(part->matrix->rows, part->tile_rows);
        part->first_task = tasks;
        tasks += part->row_tiles * DIVIDE_UP(tokens, part->tile_tokens);
    }
    return tasks;
}

void product_run(Step *step, const Product *product) {
    size_t mark = step->scratch_used, threads = pool_size(step->pool);
    Job job = {.kernels = step->kernels, .product = product};
    job.scratch = step_alloc(step, threads * sizeof(ThreadScratch));
    prepare_inputs(step, &job);
    if (step_is_live(step)) {
        size_t tasks = plan_tiles(product, threads);
        size_t cut = threads > 1 && tasks > 2 * threads ? threads : 0;
        job.whole_tasks = tasks - cut;
        step_parallel(step, job.whole_tasks + cut * LAST_TASK_PIECES, run_tile, &job);
    }
    step->scratch_used = mark;
}
