// What `list` and `show` say of a model, from its manifest and its files' headers.
#include <stdio.h>
#include <time.h>

#include "format/checkpoint.h"
#include "os/file.h"
#include "os/sha256.h"
#include "store/lookup.h"
#include "store/store.h"

typedef struct {
    uint64_t size;
    const char *format, *quantization;
    Slice family;
    char parameters[16];
    double context_length;
} Details;

static void name_count(char *text, size_t size, double count) {
    if (count >= 999.5e6)
        snprintf(text, size, "%.1fB", count / 1e9);
    else if (count >= 999.5e3)
        snprintf(text, size, "%.0fM", count / 1e6);
    else if (count > 0)
        snprintf(text, size, "%.0fK", MAX(count / 1e3, 1));
}

// A mix of types goes by the name that its maker recorded, and otherwise by its largest matrix.
static const char *name_quantization(const Checkpoint *checkpoint) {
    static const struct {
        int file_type;
        const char *name;
    } mixes[] = {{2, "Q4_0"},    {3, "Q4_1"},    {7, "Q8_0"},    {8, "Q5_0"},    {9, "Q5_1"},
                 {10, "Q2_K"},   {11, "Q3_K_S"}, {12, "Q3_K_M"}, {13, "Q3_K_L"}, {14, "Q4_K_S"},
                 {15, "Q4_K_M"}, {16, "Q5_K_S"}, {17, "Q5_K_M"}, {18, "Q6_K"}};
    double file_type = gguf_number(&checkpoint->gguf, "general.file_type", -1);
    for (size_t i = 0; i < COUNT_OF(mixes); i++)
        if (file_type == mixes[i].file_type) return mixes[i].name;
    const Tensor *largest = NULL;
    for (size_t i = 0; i < checkpoint->tensor_count; i++) {
        const Tensor *tensor = &checkpoint->tensors[i];
        bool is_table = slice_starts_with(tensor->name, slice_of("token_embd")) ||
                        slice_starts_with(tensor->name, slice_of("output."));
        if (!is_table && (!largest || tensor->values > largest->values)) largest = tensor;
    }
    return largest ? largest->type_name : "";
}

static Details read_details(const Checkpoint *checkpoint) {
    Details details = {
        .format = checkpoint->is_gguf ? "gguf" : "safetensors",
        .quantization = name_quantization(checkpoint),
        .family = checkpoint_architecture(checkpoint),
    };
    for (const CheckpointFile *file = checkpoint->files; file; file = file->next)
        details.size += file->mapping.size;
    double parameters = 0;
    for (size_t i = 0; i < checkpoint->tensor_count; i++)
        parameters += (double)checkpoint->tensors[i].values;
    name_count(details.parameters, sizeof details.parameters, parameters);
    char key[256] = "";
    if (details.family.data)
        snprintf(key, sizeof key, "%.*s.context_length", SLICE_ARGS(details.family));
    details.context_length =
        checkpoint->is_gguf
            ? gguf_number(&checkpoint->gguf, key, 0)
            : json_number_value(json_member(checkpoint->config, "max_position_embeddings"));
    return details;
}

// Sets a member if there is a value. False without memory.
static bool set_text(json_t *object, const char *key, const char *text) {
    return !text || json_object_set_new(object, key, json_text(slice_of(text))) == 0;
}

static json_t *describe_variant(const Variant *variant, const json_t *download) {
    Error problem;
    Checkpoint *checkpoint = checkpoint_open(variant->path, &problem);
    Details details = checkpoint ? read_details(checkpoint) : (Details){0};
    FileInfo info;
    Error ignored;
    if (!checkpoint && file_info(variant->path, &info, &ignored) && !info.is_folder)
        details.size = info.size;
    details.family.size = MIN(details.family.size, 64);
    json_t *entry =
        json_pack("{so sI so so ss so}", "path", json_text(slice_of(variant->path)), "size",
                  (json_int_t)details.size, "format", json_text(slice_of(details.format)), "family",
                  json_text(details.family), "parameter_size", details.parameters,
                  "quantization_level", json_text(slice_of(details.quantization)));
    bool ok = entry && set_text(entry, "error", checkpoint ? NULL : problem.message) &&
              set_text(entry, "source", json_string_value(json_member(download, "repository"))) &&
              set_text(entry, "template", variant->template);
    if (ok && details.context_length >= 1 && details.context_length <= UINT32_MAX)
        ok = !json_object_set_new(entry, "context_length",
                                  json_integer((json_int_t)details.context_length));
    checkpoint_close(checkpoint);
    if (!ok) json_decref(entry);
    return ok ? entry : NULL;
}

// Changes when the name comes to mean other files.
static bool digest_manifest(const Manifest *manifest, Digest *digest, Error *error) {
    Buffer text = {0};
    if (manifest->records)
        json_append(&text, manifest->records);
    else
        buffer_append_text(&text, manifest->model.variants ? manifest->model.variants->path
                                                           : manifest->model.name);
    bool ok = text.failed ? FAIL_MEMORY(error) : sha256_bytes(buffer_slice(&text), digest, error);
    buffer_free(&text);
    return ok;
}

static json_t *describe_model(const Manifest *manifest, Error *error) {
    const Model *model = &manifest->model;
    Digest digest;
    if (!digest_manifest(manifest, &digest, error)) return NULL;
    json_t *variants = json_array();
    json_int_t size = 0;
    for (size_t i = 0; variants && i < model->variant_count; i++) {
        json_t *variant = describe_variant(&model->variants[i], manifest_download(manifest, i));
        size += json_integer_value(json_member(variant, "size"));
        if (json_array_append_new(variants, variant) == 0) continue;
        json_decref(variants);
        variants = NULL;
    }
    time_t modified = (time_t)(model->modified_ns / 1000000000);
    struct tm utc;
    char date[32] = "";
    if (gmtime_r(&modified, &utc)) strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%SZ", &utc);
    json_t *entry = json_pack("{so ss sI sI ss so}", "name", json_text(slice_of(model->name)),
                              "modified_at", date, "modified", (json_int_t)modified, "size", size,
                              "digest", digest.hex, "variants", variants);
    if (!entry) error_out_of_memory(error);
    return entry;
}

json_t *store_describe(const char *home, const char *name_or_path, Error *error) {
    Manifest manifest;
    if (!lookup_name_or_path(home, name_or_path, &manifest, error)) return NULL;
    json_t *entry = describe_model(&manifest, error);
    manifest_free(&manifest);
    return entry;
}

static bool append_model(json_t *list, const char *home, const Name *name, Error *error) {
    Manifest manifest;
    Error problem;
    bool sound = manifest_read(home, name, &manifest, &problem);
    if (!sound && problem.code == ERROR_NOT_FOUND) return true; // removed just now
    if (!sound) manifest.model.name = name->text;
    json_t *entry = describe_model(&manifest, error);
    manifest_free(&manifest);
    if (!entry) return false;
    return (json_array_append_new(list, entry) == 0 &&
            set_text(entry, "error", sound ? NULL : problem.message)) ||
           FAIL_MEMORY(error);
}

json_t *store_list(const char *home, Error *error) {
    Arena arena = {0};
    Name *names = NULL;
    size_t count = 0;
    json_t *list = json_array();
    bool ok = list ? manifest_names(&arena, home, &names, &count, error) : FAIL_MEMORY(error);
    for (size_t i = 0; ok && i < count; i++) ok = append_model(list, home, &names[i], error);
    arena_free(&arena);
    if (!ok) json_decref(list);
    return ok ? list : NULL;
}
