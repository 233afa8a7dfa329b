#include "store/choose.h"

#include "base/ascii.h"
#include "format/json.h"
#include "os/file.h"
#include "os/path.h"
#include "store/choose_onnx.h"
#include "store/gguf_name.h"
#include "store/manifest.h"

// The shortest name is the plainest build. With `word` NULL, any that may run.
static const HubFile *find_gguf(const HubFiles *listing, const char *word) {
    const HubFile *best = NULL;
    for (size_t i = 0; i < listing->count; i++) {
        const char *path = listing->items[i].path;
        if (gguf_name_starts_model(path) &&
            (word ? gguf_name_has_word(path, word) : gguf_name_rank(path) != GGUF_CANNOT_RUN) &&
            (!best || strlen(path) < strlen(best->path)))
            best = &listing->items[i];
    }
    return best;
}

static const HubFile *find_best_gguf(const HubFiles *listing) {
    const HubFile *file = NULL;
    for (size_t i = 0; !file && gguf_quantization(i); i++)
        file = find_gguf(listing, gguf_quantization(i));
    return file;
}

static const HubFile *find_file(const HubFiles *files, const char *path) {
    for (size_t i = 0; i < files->count; i++)
        if (strcmp(files->items[i].path, path) == 0) return &files->items[i];
    return NULL;
}

static const char *stored_name(const Choice *choice, const char *path) {
    return choice->format == CHOICE_GGUF ? path_name(path) : path + choice->folder_size;
}

const char *choice_name(const Choice *choice, size_t index) {
    return stored_name(choice, choice->files.items[index].path);
}

static bool fail_unsafe(const char *path, Error *error) {
    return FAIL(error, ERROR_INVALID, "refusing the unsafe file name \"%.*s\"",
                SLICE_ARGS(slice_of(path)));
}

bool choose_take(const HubFiles *listing, const char *path, Choice *choice, Error *error) {
    if (find_file(&choice->files, path)) return true;
    if (!download_is_plain_path(slice_of(path))) return fail_unsafe(path, error);
    for (size_t i = 0; i < choice->files.count; i++)
        if (ascii_same(slice_of(choice_name(choice, i)), stored_name(choice, path)))
            return fail_unsafe(path, error);
    const HubFile *file = find_file(listing, path);
    if (!file) return FAIL(error, ERROR_NOT_FOUND, "the repository lacks %s", path);
    choice->files.items[choice->files.count++] = *file;
    return true;
}

static bool take_gguf(Arena *arena, const HubFiles *listing, const char *first, Choice *choice,
                      Error *error) {
    if (gguf_name_rank(path_name(first)) == GGUF_CANNOT_RUN)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "Belay cannot run the weights of %s; choose Q4_K_M, Q8_0 or the like", first);
    choice->format = CHOICE_GGUF;
    size_t stem;
    unsigned long parts = gguf_name_parts(first, &stem);
    bool ok = choose_take(listing, first, choice, error);
    for (unsigned long part = 2; ok && part <= parts; part++) {
        const char *path = path_format(arena, error, "%.*s-%05lu%s", (int)stem, first, part,
                                       first + stem + strlen("-00001"));
        ok = path && choose_take(listing, path, choice, error);
    }
    return ok;
}

static const char *find_single_safetensors(const HubFiles *listing) {
    if (find_file(listing, "model.safetensors")) return "model.safetensors";
    if (find_file(listing, SHARD_INDEX)) return NULL;
    const char *found = NULL;
    for (size_t i = 0; i < listing->count; i++) {
        const char *path = listing->items[i].path;
        if (strchr(path, '/') || !slice_ends_with(slice_of(path), slice_of(".safetensors")))
            continue;
        if (found) return NULL;
        found = path;
    }
    return found;
}

static bool take_shards(const HubFiles *listing, const json_t *index, Choice *choice,
                        Error *error) {
    json_t *weight_map = json_member(index, "weight_map"), *shard;
    if (!json_object_size(weight_map))
        return FAIL(error, ERROR_UNSUPPORTED, SHARD_INDEX " lists no tensors");
    const char *tensor;
    json_object_foreach(weight_map, tensor, shard) {
        Slice name = json_slice(shard);
        if (!path_is_plain_name(name)) return fail_unsafe(name.data ? name.data : "", error);
        if (!choose_take(listing, name.data, choice, error)) return false;
    }
    return choose_take(listing, SHARD_INDEX, choice, error);
}

// sentence-transformers keeps each module in a folder such as 1_Pooling.
static bool take_modules(const HubFiles *listing, Choice *choice, Error *error) {
    static const char *const endings[] = {"_Pooling/config.json", "_Dense/config.json",
                                          "_Dense/model.safetensors"};
    for (size_t i = 0; i < listing->count; i++) {
        const char *path = listing->items[i].path, *rest = path + strspn(path, "0123456789");
        for (size_t j = 0; j < COUNT_OF(endings); j++)
            if (strcmp(rest, endings[j]) == 0 && !choose_take(listing, path, choice, error))
                return false;
    }
    return true;
}

static bool take_folder(const HubFiles *listing, const json_t *index, Choice *choice,
                        Error *error) {
    static const char *const companions[] = {
        "generation_config.json", "tokenizer.json",      "tokenizer_config.json",
        "added_tokens.json",      "chat_template.jinja", "special_tokens_map.json",
        "chat_template.json",     "modules.json",        "sentence_bert_config.json",
    };
    bool ok =
        choose_take(listing, "config.json", choice, error) && take_modules(listing, choice, error);
    for (size_t i = 0; ok && i < COUNT_OF(companions); i++)
        ok = !find_file(listing, companions[i]) ||
             choose_take(listing, companions[i], choice, error);
    const char *single = find_single_safetensors(listing);
    return ok && (single ? choose_take(listing, single, choice, error)
                         : take_shards(listing, index, choice, error));
}

bool choose_needs_index(const HubFiles *listing) {
    return !find_best_gguf(listing) && !choose_has_onnx(listing, false) &&
           !find_single_safetensors(listing) && find_file(listing, SHARD_INDEX);
}

static bool fail_no_such(const HubFiles *listing, const char *quantization, Error *error) {
    error_set(error, ERROR_NOT_FOUND, "it has no %s GGUF file; leave the tag out", quantization);
    const char *separator = ", or choose ";
    for (size_t i = 0; gguf_quantization(i); i++) {
        if (!find_gguf(listing, gguf_quantization(i))) continue;
        error_set(error, ERROR_NOT_FOUND, "%s%s%s", error->message, separator,
                  gguf_quantization(i));
        separator = ", ";
    }
    return false;
}

bool choose_files(Arena *arena, const HubFiles *listing, const char *quantization,
                  const json_t *index, Choice *choice, Error *error) {
    *choice = (Choice){.files.items = ARENA_NEW(arena, HubFile, listing->count + 1)};
    if (!choice->files.items) return FAIL_MEMORY(error);
    const HubFile *gguf = quantization ? find_gguf(listing, quantization) : find_best_gguf(listing);
    if (!gguf && choose_has_onnx(listing, quantization && !find_gguf(listing, NULL)))
        return choose_onnx(listing, quantization, choice, error);
    if (!gguf && quantization) return fail_no_such(listing, quantization, error);
    if (!gguf && find_file(listing, "config.json") && (index || find_single_safetensors(listing)))
        return take_folder(listing, index, choice, error);
    if (!gguf) gguf = find_gguf(listing, NULL);
    if (!gguf && choose_has_onnx(listing, true)) return choose_onnx(listing, NULL, choice, error);
    return gguf ? take_gguf(arena, listing, gguf->path, choice, error)
                : FAIL(error, ERROR_UNSUPPORTED,
                       "it has neither a GGUF file that Belay can run, nor config.json with "
                       "safetensors weights, nor genai_config.json");
}
