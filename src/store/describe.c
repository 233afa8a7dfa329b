// What `list` and `show` say of a model, from its manifest and its files' headers.
#include <stdio.h>

#include "format/json.h"
#include "os/clock.h"
#include "os/sha256.h"
#include "store/details.h"
#include "store/lookup.h"
#include "store/store.h"

// Sets a member if there is a value. False without memory.
static bool set_text(json_t *object, const char *key, const char *text) {
    return !text || json_object_set_new(object, key, json_text(slice_of(text))) == 0;
}

static json_t *describe_variant(const Variant *variant, const json_t *download) {
    json_t *entry = details_of(variant->path, NULL);
    bool ok = entry &&
              set_text(entry, "source", json_string_value(json_member(download, "repository"))) &&
              set_text(entry, "template", variant->template);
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
    int64_t modified = model->modified_ns / 1000000000;
    char date[40];
    snprintf(date, sizeof date, "%sZ", clock_utc_text(modified).text);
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
