#include "store/finder.h"

#include "format/json.h"
#include "os/path.h"
#include "runtimes/flm.h"
#include "store/manifest.h"

void finder_free(Finder *finder) {
    builds_free(&finder->found);
    json_decref(finder->catalog);
    json_decref(finder->kept);
    arena_free(&finder->arena);
}

const json_t *finder_catalog(Finder *finder, Error *error) {
    if (!finder->catalog) finder->catalog = catalog_load(error);
    return finder->catalog;
}

const Builds *finder_builds(Finder *finder, bool with_flm, Error *error) {
    finder->needed_builds = true;
    if (finder->given) return finder->given;
    if (!finder->found.catalog && !builds_find(&finder->found, error)) return NULL;
    if (!with_flm || finder->has_asked_flm) return &finder->found;
    finder->has_asked_flm = true;
    return builds_ask_flm(&finder->found, FLM_PATIENCE_SECONDS, error) ? &finder->found : NULL;
}

static bool append(Finder *finder, Build ***end, Build build, Error *error) {
    Build *copy = ARENA_NEW(&finder->arena, Build, 1);
    if (!copy) return FAIL_MEMORY(error);
    *copy = build;
    copy->next = NULL;
    **end = copy;
    *end = &copy->next;
    return true;
}

static bool append_downloads(Finder *finder, const Manifest *manifest, Build ***end, Error *error) {
    for (size_t i = 0; i < manifest->model.variant_count; i++) {
        json_t *download = manifest_download(manifest, i);
        if (!download) continue;
        const char *path = manifest->model.variants[i].path;
        Build build = {.name = json_string_value(json_member(download, "repository")),
                       .location = path_format(&finder->arena, error, "%s", path),
                       .target = build_target_at(path),
                       .modified_ns = manifest->model.modified_ns,
                       .download = download};
        build.identity = catalog_identify(finder->catalog, build.name);
        if (!build.location || json_array_append(finder->kept, download) != 0)
            return FAIL_MEMORY(error);
        if (!append(finder, end, build, error)) return false;
    }
    return true;
}

static bool read_downloads(Finder *finder, Error *error) {
    if (finder->kept) return true;
    Name *names;
    size_t count;
    if (!finder_catalog(finder, error) ||
        !manifest_names(&finder->arena, finder->home, &names, &count, error))
        return false;
    finder->kept = json_array();
    Build **end = &finder->downloads;
    bool ok = finder->kept || FAIL_MEMORY(error);
    for (size_t i = 0; ok && i < count; i++) {
        Manifest manifest;
        ok = manifest_read(finder->home, &names[i], &manifest, error)
                 ? append_downloads(finder, &manifest, &end, error)
                 : error->code != ERROR_MEMORY;
        manifest_free(&manifest);
    }
    return ok;
}

bool finder_builds_of(Finder *finder, const Identity *identity, bool with_flm, Build **first,
                      Error *error) {
    *first = NULL;
    const Builds *builds = finder_builds(finder, with_flm, error);
    if (!builds || !read_downloads(finder, error)) return false;
    const Build *lists[] = {finder->downloads, builds->first};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const Build *build = lists[i]; build; build = build->next)
            if (identity_same(&build->identity, identity) && build_is_there(build) &&
                !append(finder, &first, *build, error))
                return false;
    return true;
}
