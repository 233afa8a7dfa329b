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

uint8_t *loader_own(Loader *loader, size_t bytes) {
    Network *network = loader->network;
    OwnedPages *owned = ARENA_NEW(&network->arena, OwnedPages, 1);
    if (owned) {
        *owned = (OwnedPages){network->owned, pages_alloc(bytes), bytes};
        network->owned = owned;
    }
    if (owned && owned->data) return owned->data;
    error_out_of_memory(loader->error);
    return NULL;
}

static void release(OwnedPages *owned) {
    pages_free(owned->data, owned->size);
    owned->data = NULL;
}

WeightType loader_target_type(const Loader *loader, const Matrix *matrix, SlotKind kind) {
    Quantize wanted = loader->options->quantize;
    if (loader->checkpoint->is_gguf || wanted == QUANTIZE_NONE || kind == SLOT_ROUTER ||
        kind == SLOT_TABLE || input_format(matrix->type) != INPUT_F32 || matrix->columns % 32)
        return matrix->type;
    // Four bits cost more in the output head than anywhere else.
    return wanted == QUANTIZE_Q4_0 && kind != SLOT_HEAD ? TYPE_Q4_0 : TYPE_Q8_0;
}

bool loader_quantize(Loader *loader, Matrix *matrix, WeightType type) {
    if (type == matrix->type) return true;
    OwnedPages *previous = loader->network->owned;
    size_t values = matrix->rows * matrix->columns;
    uint8_t *copy = loader_own(loader, weight_row_bytes(type, values));
    if (!copy) return false;
    Conversion conversion = {.from = matrix, .type = type, .to = copy};
    if (!pool_run(loader->pool, DIVIDE_UP(values, TASK_VALUES), convert, &conversion))
        return FAIL(loader->error, ERROR_CANCELLED, "the load was cancelled");
    // Block scales are halves. Weights too large or too small for them stay as they are.
    if (conversion.has_huge_scale || !conversion.has_normal_scale) {
        release(loader->network->owned);
        return true;
    }
    if (previous && previous->data == matrix->data)
        release(previous);
    else
        mapping_release(matrix->data, weight_row_bytes(matrix->type, values));
    matrix->type = type;
    matrix->data = copy;
    return true;
}

void free_owned(Network *network) {
    for (; network->owned; network->owned = network->owned->next) release(network->owned);
}
