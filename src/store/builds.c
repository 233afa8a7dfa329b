#include "store/builds.h"

#include <stdlib.h>

#include "base/ascii.h"
#include "base/utf8.h"
#include "format/json.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/path.h"
#include "protocol/location.h"
#include "runtimes/flm.h"
#include "store/foundry_cache.h"
#include "store/hub_cache.h"
#include "store/lm_studio.h"
#include "store/ollama/library.h"
#include "store/place.h"

Target build_target_at(const char *path) {
    Error ignored;
    char *file = string_printf("%s/" GENAI_CONFIG, path);
    json_t *config = file ? json_read_object(file, &ignored) : NULL;
    Target target = onnx_folder_target(config);
    json_decref(config);
    free(file);
    return target;
}

static bool append(Builds *builds, Build build, Error *error) {
    Build **link = &builds->first;
    for (; *link; link = &(*link)->next)
        if (ascii_same(slice_of((*link)->name), build.name)) return true;
    *link = ARENA_NEW(&builds->arena, Build, 1);
    if (*link) **link = build;
    return *link || FAIL_MEMORY(error);
}

bool builds_add(Builds *builds, Build build, Error *error) {
    Name name;
    FileInfo info;
    build.location = path_anchor(&builds->arena, build.location, error);
    if (!build.location) return error->code != ERROR_MEMORY;
    if (!name_parse(&name, build.name, error) || !utf8_is_valid(slice_of(build.location)) ||
        !file_info(build.location, &info, error))
        return true;
    build.modified_ns = info.modified_ns;
    build.target = build_target_at(build.location);
    return append(builds, build, error);
}

bool builds_omit(Builds *builds, const char *name, const char *cause, Error *error) {
    Omission **link = &builds->omissions, *omission = ARENA_NEW(&builds->arena, Omission, 1);
    const char *copy = arena_copy(&builds->arena, slice_of(cause));
    if (!omission || !copy) return FAIL_MEMORY(error);
    *omission = (Omission){.name = name, .cause = copy};
    while (*link) link = &(*link)->next;
    *link = omission;
    return true;
}

const char *builds_setting(Builds *builds, const char *file, const char *section, const char *key) {
    Error problem;
    json_t *settings = json_read_object(file, &problem);
    if (!settings && problem.code == ERROR_DAMAGED)
        builds_omit(builds, NULL, problem.message, &problem);
    Slice value = json_slice(json_member(section ? json_member(settings, section) : settings, key));
    const char *folder =
        value.size && path_is_absolute(value.data) ? arena_copy(&builds->arena, value) : NULL;
    json_decref(settings);
    return folder;
}

static bool add_flms(Builds *builds, Error *error) {
    if (builds->flm_models) builds->flm_problem = (Error){0};
    for (size_t i = 0; i < json_array_size(builds->flm_models); i++) {
        const json_t *tag = json_member(json_array_get(builds->flm_models, i), "tag");
        const char *name =
            path_format(&builds->arena, error, FLM_PREFIX "%s", json_string_value(tag));
        if (!name) return false;
        Build build = {.name = name,
                       .location = name,
                       .keeper = "FastFlowLM",
                       .identity = catalog_identify(builds->catalog, name),
                       .target = {DEVICE_NPU, NPU_MAKER_AMD}};
        if (place_check_vendor(name, error) && !append(builds, build, error)) return false;
    }
    return true;
}

bool builds_ask_flm(Builds *builds, unsigned seconds, Error *error) {
    builds->flm_models = flm_list_installed(seconds, &builds->flm_problem);
    return add_flms(builds, error);
}

bool builds_recall_flm(Builds *builds, const Builds *earlier, Error *error) {
    builds->flm_problem = earlier->flm_problem;
    builds->flm_models = json_incref(earlier->flm_models);
    return add_flms(builds, error);
}

bool builds_find(Builds *builds, Error *error) {
    *builds = (Builds){.catalog = catalog_load(error)};
    if (!builds->catalog) return false;
    const char *user_folder = environment_user_folder(&builds->arena, error);
    if (user_folder && !path_is_absolute(user_folder)) user_folder = NULL;
    bool ok = foundry_cache_read(builds, user_folder, error) &&
              hub_cache_read(builds, user_folder, error) &&
              lm_studio_read(builds, user_folder, error) &&
              ollama_library_read(builds, user_folder, error);
    if (!ok) builds_free(builds);
    return ok;
}

void builds_free(Builds *builds) {
    json_decref(builds->flm_models);
    json_decref(builds->catalog);
    json_decref(builds->presets);
    arena_free(&builds->arena);
    *builds = (Builds){0};
}

static Slice without_tag(const char *name) {
    const char *colon = strrchr(name, ':');
    return colon ? (Slice){name, (size_t)(colon - name)} : slice_of(name);
}

static bool same_but_for_case(Slice a, Slice b) {
    for (size_t i = 0; a.size == b.size && i < a.size; i++)
        if (ascii_lower(a.data[i]) != ascii_lower(b.data[i])) return false;
    return a.size == b.size;
}

bool build_is_there(const Build *build) {
    return location_is_flm(build->location) || file_exists(build->location);
}

bool build_supersedes(const Build *a, const Build *b) {
    return a->rank < b->rank && same_but_for_case(without_tag(a->name), without_tag(b->name));
}

const Build *builds_named(const Builds *builds, const char *name) {
    const Build *best = NULL;
    for (const Build *build = builds->first; build; build = build->next) {
        bool is_flms = location_is_flm(build->location);
        if (ascii_same(slice_of(build->name), name) ||
            (is_flms && ascii_same(slice_of(build->name + strlen(FLM_PREFIX)), name)))
            return build;
        if (!is_flms && !build->preset && ascii_same(without_tag(build->name), name) &&
            (!best || build->rank < best->rank))
            best = build;
    }
    return best;
}

const Build *builds_of_ollama(const Builds *builds, const char *name) {
    for (const Build *build = builds->first; build; build = build->next)
        if (build->preset && ascii_same(slice_of(build->name), name) && build_is_there(build))
            return build;
    return NULL;
}

const char *builds_omission(const Builds *builds, const char *name) {
    for (const Omission *omission = builds->omissions; omission; omission = omission->next)
        if (omission->name && ascii_same(slice_of(omission->name), name)) return omission->cause;
    return NULL;
}
