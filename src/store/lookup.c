#include "store/lookup.h"

#include <stdlib.h>

#include "base/ascii.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/path.h"
#include "protocol/location.h"
#include "store/catalog.h"
#include "store/place.h"
#include "store/store.h"

static const char *find_home(Arena *arena, Error *error) {
    const char *home;
    if (!environment_get(arena, "BELAY_HOME", &home, error)) return NULL;
    if (home && path_is_absolute(home)) return home;
    const char *folder =
        home ? environment_working_folder(arena, error) : environment_default_home(arena, error);
    if (folder) return home ? path_format(arena, error, "%s/%s", folder, home) : folder;
    error_set(error, error->code, "%s; set BELAY_HOME to a full path", error->message);
    return NULL;
}

char *store_home(Error *error) {
    Arena arena = {0};
    const char *found = find_home(&arena, error);
    char *home = found ? string_printf("%s", found) : NULL;
    if (found && !home) error_out_of_memory(error);
    arena_free(&arena);
    return home;
}

bool lookup_name(const char *home, const char *text, Name *name, Error *error) {
    if (!name_parse(name, text, error)) return false;
    Arena arena = {0};
    json_t *sources = NULL;
    const char *path = manifest_path(&arena, home, name, error);
    bool ok = path && (file_exists(path) || catalog_find(name, &sources, error));
    json_decref(sources);
    arena_free(&arena);
    return ok;
}

static bool fail_not_installed(Name *name, Error *error) {
    json_t *sources;
    if (!catalog_find(name, &sources, error)) return false;
    bool can_pull = sources || name_repository(name).data;
    json_decref(sources);
    if (can_pull)
        return FAIL(error, ERROR_NOT_FOUND, "model \"%s\" not found; run `belay pull %s`",
                    name->text, name->text);
    return FAIL(error, ERROR_NOT_FOUND,
                "model \"%s\" not found; `belay list` shows what is installed, and `belay pull "
                "--help` what can be downloaded",
                name->text);
}

bool lookup_installed(const char *home, const char *text, Manifest *manifest, Error *error) {
    *manifest = (Manifest){0};
    Name name;
    if (!lookup_name(home, text, &name, error)) {
        if (error->code != ERROR_INVALID) return false;
        return FAIL(error, ERROR_NOT_FOUND,
                    "model \"%.*s\" not found; `belay list` shows the names, and `belay add` gives "
                    "a file one",
                    SLICE_ARGS(slice_of(text)));
    }
    if (manifest_read(home, &name, manifest, error)) return true;
    return error->code == ERROR_NOT_FOUND && fail_not_installed(&name, error);
}

static bool looks_like_path(const char *text) {
    Name name;
    Error ignored;
    return !name_parse(&name, text, &ignored) || ascii_ends_with(slice_of(text), ".gguf") ||
           ascii_ends_with(slice_of(text), ".safetensors");
}

bool lookup_name_or_path(const char *home, const char *text, Manifest *manifest, Error *error) {
    if (lookup_installed(home, text, manifest, error)) return true;
    if (error->code != ERROR_NOT_FOUND || !text[0]) return false;
    return (file_exists(text) || looks_like_path(text) || location_is_flm(text)) &&
           place_model(text, &manifest->model, error);
}

static bool take_model(bool found, Manifest *manifest, Model *model) {
    *model = manifest->model;
    json_decref(manifest->records);
    return found;
}

bool store_find(const char *home, const char *name, Model *model, Error *error) {
    Manifest manifest;
    return take_model(lookup_installed(home, name, &manifest, error), &manifest, model);
}

bool store_resolve(const char *home, const char *name_or_path, Model *model, Error *error) {
    Manifest manifest;
    return take_model(lookup_name_or_path(home, name_or_path, &manifest, error), &manifest, model);
}
