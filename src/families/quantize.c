// Quantizes safetensors matrices in memory as they load.
#include <stdatomic.h>

#include "families/loader.h"

enum { PIECE_VALUES = 1024, TASK_VALUES = 256 * PIECE_VALUES };

typedef struct OwnedPages {
    struct OwnedPages *next;
    uint8_t *data;
    size_t size;
} OwnedPages;

typedef struct {
    const Matrix *from;
    WeightType type;
    uint8_t *to;
    atomic_bool has_normal_scale, has_huge_scale;
} Conversion;

static void convert(void *context, size_t index, unsigned thread) {
    (void)thread;
    Conversion *conversion = context;
    const Matrix *from = conversion->from;
    size_t end = MIN((index + 1) * TASK_VALUES, from->rows * from->columns);
    float largest = 0;
    for (size_t at = index * TASK_VALUES; at < end; at += PIECE_VALUES) {
        float values[PIECE_VALUES];
        size_t count = MIN(PIECE_VALUES, end - at);
        weights_decode(from->type, from->data + weight_row_bytes(from->type, at), count, values);
        float scale = weights_encode(conversion->type, values, count,
                                     conversion->to + weight_row_bytes(conversion->type, at));
        largest = MAX(scale, largest);
    }
    if (largest >= 0x1p-14F) conversion->has_normal_scale = true;
    if (largest > HALF_MAX) conversion->has_huge_scale = true;
}

bool loader_quantize(Loader *loader, Matrix *matrix, WeightType type) {
    if (matrix->columns % weight_types[type].block_values) return true;
    Network *network = loader->network;
    size_t values = matrix->rows * matrix->columns;
    OwnedPages *owned = ARENA_NEW(&network->arena, OwnedPages, 1);
    if (!owned) return FAIL_MEMORY(loader->error);
    *owned = (OwnedPages){.next = network->owned, .size = weight_row_bytes(type, values)};
    network->owned = owned;
    owned->data = pages_alloc(owned->size);
    if (!owned->data) return FAIL_MEMORY(loader->error);

    Conversion conversion = {.from = matrix, .type = type, .to = owned->data};
    if (!pool_run(loader->pool, DIVIDE_UP(values, TASK_VALUES), convert, &conversion))
        return FAIL(loader->error, ERROR_CANCELLED, "the load was cancelled");
    // Block scales are halves. Weights too large or too small for them stay as they are.
    if (conversion.has_huge_scale || !conversion.has_normal_scale) {
        pages_free(owned->data, owned->size);
        owned->data = NULL;
        return true;
    }
    mapping_release(matrix->data, weight_row_bytes(matrix->type, values));
    matrix->type = type;
    matrix->data = owned->data;
    return true;
}

void free_quantized(Network *network) {
    for (; network->owned; network->owned = network->owned->next)
        pages_free(network->owned->data, network->owned->size);
}
