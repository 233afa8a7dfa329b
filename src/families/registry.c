#include "families/choices.h"
#include "families/family.h"

#define FOR_EACH_FAMILY(X)                                                                       \
    X(llama)                                                                                     \
    X(qwen2)                                                                                     \
    X(qwen3) X(qwen3_moe) X(qwen35) X(qwen35_moe) X(phi3) X(gpt_oss) X(gemma3) X(gemma4) X(bert) \
        X(gemma_embedding)

#define DECLARE(name) extern const Family name##_family;
#define LIST(name) &name##_family,
FOR_EACH_FAMILY(DECLARE)
static const Family *const families[] = {FOR_EACH_FAMILY(LIST)};

const Family *family_find(const Checkpoint *checkpoint, Error *error) {
    Slice architecture = checkpoint_architecture(checkpoint);
    if (!architecture.data) {
        error_set(error, ERROR_DAMAGED, "%s: %s, so its architecture is unknown; download it again",
                  checkpoint->path,
                  checkpoint->is_gguf ? "general.architecture is missing"
                                      : "no config.json gives a model_type");
        return NULL;
    }
    Buffer known = {0};
    const Family *found = NULL;
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        const char *name = checkpoint->is_gguf ? families[i]->gguf_name : families[i]->hf_name;
        if (is_among(architecture, name)) found = families[i];
        buffer_printf(&known, "%s%.*s", i ? ", " : "", (int)strcspn(name, "|"), name);
    }
    if (!found)
        error_set(error, ERROR_UNSUPPORTED,
                  "%s: the architecture \"%.*s\" is not supported; use a model of one of these: %s",
                  checkpoint->path, SLICE_ARGS(architecture), buffer_slice(&known).data);
    buffer_free(&known);
    return found;
}
