#include "families/loader.h"

bool network_load(Network *network, const Checkpoint *checkpoint, const LoadOptions *options,
                  Pool *pool, Error *error) {
    *network = (Network){.family = family_find(checkpoint, error)};
    if (!network->family) return false;
    if (!checkpoint->tensor_count)
        return FAIL(error, ERROR_DAMAGED,
                    "%s: holds no weights; use a whole GGUF or safetensors model",
                    checkpoint->path);
    Loader loader = {network, checkpoint, options, pool, .error = error};
    loader.claimed = ARENA_NEW(&network->arena, bool, checkpoint->tensor_count);
    if (!loader.claimed) return FAIL_MEMORY(error);
    return load_settings(&loader) && load_rope(&loader) && load_weights(&loader);
}

void network_free(Network *network) {
    free_quantized(network);
    arena_free(&network->arena);
}

void network_forward(const Network *network, Step *step, Rows logits) {
    network->family->forward(network, step, logits);
}
