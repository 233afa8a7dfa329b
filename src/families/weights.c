// Reads a family's tensor table, and checks each tensor against the settings.
#include <inttypes.h>
#include <stdio.h>

#include "families/loader.h"

typedef char TensorName[160];

static size_t axis_size(const Settings *s, Axis axis) {
    switch (axis) {
    case AXIS_WIDTH: return s->width;
    case AXIS_VOCABULARY: return s->vocabulary;
    case AXIS_HEAD: return s->head_size;
    case AXIS_QUERIES: return s->heads * s->head_size;
    case AXIS_KEYS: return s->kv_heads * s->head_size;
    case AXIS_QKV: return (s->heads + 2 * s->kv_heads) * s->head_size;
    case AXIS_FFN: return s->ffn_width;
    case AXIS_GATE_UP: return 2 * s->ffn_width;
    default: return 1;
    }
}

static const char *name_of(const Loader *loader, const TensorRow *row, size_t layer,
                           const char *suffix, TensorName name) {
    bool gguf = loader->checkpoint->is_gguf;
    const char *stem = gguf ? row->gguf_name : row->hf_name;
    if (row->in_layer)
        snprintf(name, sizeof(TensorName), "%s.%zu.%s.%s", gguf ? "blk" : "model.layers", layer,
                 stem, suffix);
    else
        snprintf(name, sizeof(TensorName), "%s.%s", stem, suffix);
    return name;
}

static void *slot_of(Network *network, const TensorRow *row, size_t layer) {
    return (row->in_layer ? (char *)&network->layers[layer] : (char *)network) + row->offset;
}

static bool claim(Loader *loader, const Tensor *tensor, size_t columns, size_t rows) {
    loader->claimed[tensor - loader->checkpoint->tensors] = true;
    if (tensor->type == TYPE_UNSUPPORTED)
        return FAIL(loader->error, ERROR_UNSUPPORTED,
                    "%s: tensor %.*s has the weight type %s, which is not supported; use a Q4_K_M, "
                    "Q8_0 or 16-bit file",
                    tensor->file, SLICE_ARGS(tensor->name), tensor->type_name);
    uint64_t stored_columns = tensor->rank ? tensor->shape[0] : 1;
    if (rows && stored_columns == columns && tensor->values == columns * rows) return true;
    return FAIL(loader->error, ERROR_DAMAGED,
                "%s: wrong about a size: tensor %.*s is %" PRIu64 " x %" PRIu64
                ", but %s for %zu x %zu; download or convert it again",
                tensor->file, SLICE_ARGS(tensor->name), tensor->values / MAX(stored_columns, 1),
                stored_columns,
                loader->checkpoint->is_gguf ? "its settings call" : "config.json calls", rows,
                columns);
}

bool loader_optional_vector(Loader *loader, const char *name, size_t count, const float **out) {
    const Tensor *tensor = checkpoint_tensor(loader->checkpoint, name);
    if (!tensor) return true;
    if (!claim(loader, tensor, count, 1)) return false;
    float *values = ARENA_NEW(&loader->network->arena, float, count);
    if (!values) return FAIL_MEMORY(loader->error);
    weights_decode(tensor->type, tensor->data, count, values);
    *out = values;
    return true;
}

static bool load_matrix(Loader *loader, const TensorRow *row, size_t layer, const Tensor *tensor,
                        Matrix *matrix) {
    Settings *s = &loader->network->settings;
    if (!s->vocabulary && row->rows == AXIS_VOCABULARY) s->vocabulary = tensor->values / s->width;
    *matrix = (Matrix){
        .name = row->gguf_name,
        .type = tensor->type,
        .rows = axis_size(s, row->rows),
        .columns = axis_size(s, row->columns),
        .data = tensor->data,
    };
    TensorName bias;
    return claim(loader, tensor, matrix->columns, matrix->rows) &&
           loader_optional_vector(loader, name_of(loader, row, layer, "bias", bias), matrix->rows,
                                  &matrix->bias);
}

static bool load_row(Loader *loader, const TensorRow *row, size_t layer) {
    Network *network = loader->network;
    void *slot = slot_of(network, row, layer);
    TensorName name;
    const Tensor *tensor =
        checkpoint_tensor(loader->checkpoint, name_of(loader, row, layer, "weight", name));
    bool may_tie = loader->checkpoint->is_gguf || network->settings.tied;
    if (!tensor && row->kind == SLOT_HEAD && may_tie) {
        network->output = network->embedding;
        network->output.name = row->gguf_name;
        return true;
    }
    if (!tensor)
        return loader_fail(loader, ERROR_DAMAGED,
                           "its settings call for tensor %s, which is missing", name);
    if (row->kind != SLOT_VECTOR) return load_matrix(loader, row, layer, tensor, slot);
    return loader_optional_vector(loader, name, axis_size(&network->settings, row->columns), slot);
}

static bool quantize_row(Loader *loader, const TensorRow *row, size_t layer) {
    if (row->kind != SLOT_MATRIX && row->kind != SLOT_HEAD) return true;
    Matrix *slot = slot_of(loader->network, row, layer);
    // Four bits cost more in the output head than anywhere else.
    bool four_bits = loader->options->quantize == QUANTIZE_Q4_0 && row->kind == SLOT_MATRIX;
    return loader_quantize(loader, slot, four_bits ? TYPE_Q4_0 : TYPE_Q8_0);
}

static bool each_row(Loader *loader, bool (*visit)(Loader *, const TensorRow *, size_t layer)) {
    const Network *network = loader->network;
    for (size_t layer = 0; layer < network->settings.layers; layer++)
        for (size_t i = 0; i < FAMILY_TABLES; i++)
            for (const TensorRow *row = network->family->tensors[i]; row && row->kind; row++)
                if ((row->in_layer || layer == 0) && !visit(loader, row, layer)) return false;
    return true;
}

// A tensor that nothing uses means that the model is not the one we take it for.
static bool refuse_unclaimed(const Loader *loader) {
    for (size_t i = 0; i < loader->checkpoint->tensor_count; i++) {
        const Tensor *tensor = &loader->checkpoint->tensors[i];
        if (!loader->claimed[i] && !slice_ends_with(tensor->name, slice_of("rotary_emb.inv_freq")))
            return FAIL(loader->error, ERROR_UNSUPPORTED,
                        "%s: tensor %.*s has no place in a %s model of %zu layers; download or "
                        "convert it again",
                        tensor->file, SLICE_ARGS(tensor->name), loader->network->family->hf_name,
                        loader->network->settings.layers);
    }
    return true;
}

static bool refuse_missing_rows(const Loader *loader) {
    const GgufValue *tokens = gguf_find(&loader->checkpoint->gguf, "tokenizer.ggml.tokens");
    size_t rows = loader->network->settings.vocabulary;
    return !tokens || tokens->count <= rows ||
           loader_fail(loader, ERROR_DAMAGED,
                       "wrong about a size: it has %zu tokens, but embeds only %zu", tokens->count,
                       rows);
}

bool load_weights(Loader *loader) {
    if (!each_row(loader, load_row) || !refuse_unclaimed(loader) || !refuse_missing_rows(loader))
        return false;
    bool quantize = !loader->checkpoint->is_gguf && loader->options->quantize != QUANTIZE_NONE;
    if (quantize && !each_row(loader, quantize_row)) return false;
    Network *network = loader->network;
    for (size_t i = 0; network->family->arrange && i < network->settings.layers; i++)
        network->family->arrange(&network->settings, &network->layers[i]);
    return true;
}
