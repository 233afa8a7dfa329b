#include "store/choose.h"

#include <stdlib.h>

#include "base/ascii.h"
#include "format/json.h"
#include "os/file.h"
#include "os/path.h"

#define FIRST_PART "-00001-of-"

// Best first, for a laptop.
static const char *const quantizations[] = {
    "Q4_K_M", "Q4_K_S", "Q4_K", "Q5_K_M", "Q5_K_S", "Q5_K", "Q4_0", "Q4_1", "Q5_0",
    "Q5_1",   "Q6_K",   "Q8_0", "BF16",   "F16",    "FP16", "F32",  "FP32",
};

static bool starts_word(const char *path, size_t at) {
    return !at || !ascii_is_alphanumeric(path[at - 1]);
}

// "Q4_K" is no word of "a-Q4_K_M.gguf", and "F16" is none of "a-BF16.gguf".
static bool has_word(const char *path, const char *word) {
    for (size_t at = 0; path[at]; at++)
        if (starts_word(path, at) && ascii_starts_with(slice_of(path + at), word) &&
            strchr("-./", path[at + strlen(word)]))
            return true;
    return false;
}

static bool names_other_weights(const char *path) {
    static const char *const types[] = {"IQ1", "IQ2", "IQ3",    "IQ4",    "TQ1",   "TQ2",  "Q1_",
                                        "Q2_", "Q3_", "Q4_0_4", "Q4_0_8", "MXFP4", "NVFP4"};
    for (size_t at = 0; path[at]; at++)
        for (size_t i = 0; starts_word(path, at) && i < COUNT_OF(types); i++)
            if (ascii_starts_with(slice_of(path + at), types[i])) return true;
    return false;
}

// The number in "-of-00003.gguf", and in `stem` the size of what comes before the part's own.
static unsigned long count_parts(const char *path, size_t *stem) {
    size_t size = strlen(path), suffix_size = strlen(FIRST_PART "00003.gguf");
    *stem = size > suffix_size ? size - suffix_size : 0;
    const char *suffix = path + *stem;
    bool is_part = *stem && suffix[0] == '-' && strspn(suffix + 1, "0123456789") == 5 &&
                   slice_starts_with(slice_of(suffix + 6), slice_of("-of-"));
    return is_part ? strtoul(suffix + strlen(FIRST_PART), NULL, 10) : 0;
}

// Image projectors and importance matrices are GGUF files too.
static bool starts_gguf_model(const char *path) {
    size_t stem;
    if (!ascii_ends_with(slice_of(path), ".gguf")) return false;
    if (count_parts(path, &stem) && !ascii_starts_with(slice_of(path + stem), FIRST_PART))
        return false;
    for (const char *at = path; *at; at++)
        if (ascii_starts_with(slice_of(at), "mmproj")) return false;
    return !ascii_starts_with(slice_of(path_name(path)), "imatrix") &&
           !ascii_ends_with(slice_of(path), "-imatrix.gguf");
}

// The shortest name is the plainest build. With `word` NULL, any that may run.
static const HubFile *find_gguf(const HubFiles *listing, const char *word) {
    const HubFile *best = NULL;
    for (size_t i = 0; i < listing->count; i++) {
        const char *path = listing->items[i].path;
        if (starts_gguf_model(path) && (word ? has_word(path, word) : !names_other_weights(path)) &&
            (!best || strlen(path) < strlen(best->path)))
            best = &listing->items[i];
    }
    return best;
}

static const HubFile *find_best_gguf(const HubFiles *listing) {
    const HubFile *file = NULL;
    for (size_t i = 0; !file && i < COUNT_OF(quantizations); i++)
        file = find_gguf(listing, quantizations[i]);
    return file;
}

static const HubFile *find_file(const HubFiles *files, const char *path) {
    for (size_t i = 0; i < files->count; i++)
        if (strcmp(files->items[i].path, path) == 0) return &files->items[i];
    return NULL;
}

static bool is_plain_path(const char *path) {
    for (;; path++) {
        Slice part = {path, strcspn(path, "/")};
        if (!path_is_plain_name(part)) return false;
        path += part.size;
        if (!*path) return true;
    }
}

static bool fail_unsafe(const char *path, Error *error) {
    return FAIL(error, ERROR_INVALID, "refusing the unsafe file name \"%.*s\"",
                SLICE_ARGS(slice_of(path)));
}

static bool take(const HubFiles *listing, const char *path, Choice *choice, Error *error) {
    if (find_file(&choice->files, path)) return true;
    if (!is_plain_path(path)) return fail_unsafe(path, error);
    for (size_t i = 0; i < choice->files.count; i++)
        if (ascii_same(slice_of(path_name(choice->files.items[i].path)), path_name(path)))
            return fail_unsafe(path, error);
    const HubFile *file = find_file(listing, path);
    if (!file) return FAIL(error, ERROR_NOT_FOUND, "the repository lacks %s", path);
    choice->files.items[choice->files.count++] = *file;
    return true;
}

static bool take_gguf(Arena *arena, const HubFiles *listing, const char *first, Choice *choice,
                      Error *error) {
    if (names_other_weights(path_name(first)))
        return FAIL(error, ERROR_UNSUPPORTED,
                    "Belay cannot run the weights of %s; choose Q4_K_M, Q8_0 or the like", first);
    choice->is_gguf = true;
    size_t stem;
    unsigned long parts = count_parts(first, &stem);
    bool ok = take(listing, first, choice, error);
    for (unsigned long part = 2; ok && part <= parts; part++) {
        const char *path = path_format(arena, error, "%.*s-%05lu%s", (int)stem, first, part,
                                       first + stem + strlen("-00001"));
        ok = path && take(listing, path, choice, error);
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
        if (!take(listing, name.data, choice, error)) return false;
    }
    return take(listing, SHARD_INDEX, choice, error);
}

static bool take_folder(const HubFiles *listing, const json_t *index, Choice *choice,
                        Error *error) {
    static const char *const companions[] = {
        "generation_config.json", "tokenizer.json",      "tokenizer_config.json",
        "added_tokens.json",      "chat_template.jinja", "special_tokens_map.json",
        "chat_template.json",
    };
    bool ok = take(listing, "config.json", choice, error);
    for (size_t i = 0; ok && i < COUNT_OF(companions); i++)
        ok = !find_file(listing, companions[i]) || take(listing, companions[i], choice, error);
    const char *single = find_single_safetensors(listing);
    return ok && (single ? take(listing, single, choice, error)
                         : take_shards(listing, index, choice, error));
}

bool choose_needs_index(const HubFiles *listing) {
    return !find_best_gguf(listing) && !find_single_safetensors(listing) &&
           find_file(listing, SHARD_INDEX);
}

static bool fail_no_such(const HubFiles *listing, const char *quantization, Error *error) {
    error_set(error, ERROR_NOT_FOUND, "it has no %s GGUF file; leave the tag out", quantization);
    const char *separator = ", or choose ";
    for (size_t i = 0; i < COUNT_OF(quantizations); i++) {
        if (!find_gguf(listing, quantizations[i])) continue;
        error_set(error, ERROR_NOT_FOUND, "%s%s%s", error->message, separator, quantizations[i]);
        separator = ", ";
    }
    return false;
}

bool choose_files(Arena *arena, const HubFiles *listing, const char *quantization,
                  const json_t *index, Choice *choice, Error *error) {
    *choice = (Choice){.files.items = ARENA_NEW(arena, HubFile, listing->count + 1)};
    if (!choice->files.items) return FAIL_MEMORY(error);
    const HubFile *gguf = quantization ? find_gguf(listing, quantization) : find_best_gguf(listing);
    if (!gguf && quantization) return fail_no_such(listing, quantization, error);
    if (!gguf && find_file(listing, "config.json") && (index || find_single_safetensors(listing)))
        return take_folder(listing, index, choice, error);
    if (!gguf) gguf = find_gguf(listing, NULL);
    return gguf ? take_gguf(arena, listing, gguf->path, choice, error)
                : FAIL(error, ERROR_UNSUPPORTED,
                       "it has neither a GGUF file that Belay can run, nor config.json with "
                       "safetensors weights");
}
