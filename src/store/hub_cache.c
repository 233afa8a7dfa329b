#include "store/hub_cache.h"

#include "base/ascii.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/path.h"
#include "protocol/location.h"
#include "store/gguf_name.h"

// A repository's files are in models--OWNER--NAME/snapshots/COMMIT.
#define PREFIX "models--"
#define KEEPER "Hugging Face cache"
// Lemonade has this in a snapshot until all of its files are there.
#define UNFINISHED ".download_manifest.json"

typedef struct {
    Builds *builds;
    Arena scratch;
    const char *repository;
    Error *error;
} Reader;

static bool list(Reader *reader, const char *folder, FolderEntries *entries) {
    if (folder_list(&reader->scratch, folder, entries, reader->error)) return true;
    *entries = (FolderEntries){0};
    return reader->error->code != ERROR_MEMORY;
}

static const char *join(Reader *reader, const char *folder, const char *name) {
    return path_format(&reader->scratch, reader->error, "%s/%s", folder, name);
}

static bool add(Reader *reader, const char *path, Slice tag, int64_t rank) {
    Builds *builds = reader->builds;
    Build build = {.name = path_format(&builds->arena, reader->error, "%s%s%.*s",
                                       reader->repository, tag.size ? ":" : "", SLICE_ARGS(tag)),
                   .location = path_format(&builds->arena, reader->error, "%s", path),
                   .keeper = KEEPER,
                   .rank = rank};
    if (rank != GGUF_CANNOT_RUN)
        build.identity = catalog_identify(builds->catalog, reader->repository);
    return build.name && build.location && builds_add(builds, build, reader->error);
}

static bool has_partial_file(const FolderEntries *entries) {
    for (size_t i = 0; i < entries->count; i++)
        if (ascii_ends_with(slice_of(entries->names[i]), ".partial")) return true;
    return false;
}

static bool read_folder(Reader *reader, const char *folder, int depth) {
    enum { DEEPEST = 2 }; // as in cpu_and_mobile/cpu-int4
    FolderEntries entries;
    if (!list(reader, folder, &entries)) return false;
    if (location_engine(folder) == ENGINE_ONNX)
        return has_partial_file(&entries) ||
               add(reader, folder, slice_of(depth ? path_name(folder) : ""), 0);
    for (size_t i = 0; i < entries.count; i++) {
        const char *name = entries.names[i], *path = join(reader, folder, name);
        FileInfo info;
        if (!path) return false;
        if (name[0] == '.' || !file_info(path, &info, reader->error)) continue;
        bool ok = info.is_folder ? depth == DEEPEST || read_folder(reader, path, depth + 1)
                                 : !gguf_name_starts_model(name) ||
                                       add(reader, path, gguf_name_tag(name), gguf_name_rank(name));
        if (!ok) return false;
    }
    return true;
}

static bool read_snapshot(Reader *reader, const char *snapshots, const char *commit) {
    const char *folder = join(reader, snapshots, commit);
    const char *marker = folder ? join(reader, folder, UNFINISHED) : NULL;
    return marker && (file_exists(marker) || read_folder(reader, folder, 0));
}

// A file stays in the snapshot that it was fetched for, so the older ones count too.
static bool read_repository(Reader *reader, const char *folder) {
    const char *snapshots = join(reader, folder, "snapshots");
    const char *reference = join(reader, folder, "refs/main");
    FolderEntries commits;
    if (!snapshots || !reference || !list(reader, snapshots, &commits)) return false;
    Buffer text = {0};
    if (!file_read(reference, 256, &text, reader->error)) buffer_free(&text);
    bool ok = true;
    for (int wants_latest = 1; wants_latest >= 0; wants_latest--)
        for (size_t i = 0; ok && i < commits.count; i++)
            if (slice_is(ascii_trim(buffer_slice(&text)), commits.names[i]) == wants_latest)
                ok = read_snapshot(reader, snapshots, commits.names[i]);
    buffer_free(&text);
    return ok;
}

const char *hub_cache_repository(Arena *arena, const char *path) {
    const char *start = strstr(path, PREFIX);
    if (!start) return NULL;
    const char *owner = start + strlen(PREFIX), *name = strstr(owner, "--");
    size_t size = strcspn(owner, "/\\");
    if (!name || name > owner + size) return NULL;
    Error ignored;
    return path_format(arena, &ignored, "%.*s/%.*s", (int)(name - owner), owner,
                       (int)(owner + size - name - 2), name + 2);
}

static bool read_cache(Builds *builds, const char *root, Error *error) {
    Reader reader = {.builds = builds, .error = error};
    FolderEntries entries;
    bool ok = list(&reader, root, &entries);
    for (size_t i = 0; ok && i < entries.count; i++) {
        reader.repository = hub_cache_repository(&reader.scratch, entries.names[i]);
        if (!reader.repository) continue;
        const char *folder = join(&reader, root, entries.names[i]);
        ok = folder && read_repository(&reader, folder);
    }
    arena_free(&reader.scratch);
    return ok;
}

static bool read_below(Builds *builds, const char *folder, const char *rest, Error *error) {
    if (!folder) return true;
    const char *root = path_format(&builds->arena, error, "%s%s", folder, rest);
    if (root && !path_is_absolute(root)) root = path_real(&builds->arena, root, error);
    return root ? read_cache(builds, root, error) : error->code != ERROR_MEMORY;
}

// Lemonade's settings have moved from the second place to the first.
static bool read_lemonades_own(Builds *builds, const char *user_folder, Error *error) {
    static const char *const places[] = {".config", ".cache"};
    for (size_t i = 0; user_folder && i < COUNT_OF(places); i++) {
        const char *file = path_format(&builds->arena, error, "%s/%s/lemonade/config.json",
                                       user_folder, places[i]);
        if (!file ||
            !read_below(builds, builds_setting(builds, file, NULL, "models_dir"), "", error))
            return false;
    }
    return true;
}

bool hub_cache_read(Builds *builds, const char *user_folder, Error *error) {
    static const char service[] = "/var/cache/huggingface"; // of Lemonade's Linux packages
    const char *cache, *home;
    if (!environment_get(&builds->arena, "HF_HUB_CACHE", &cache, error) ||
        !environment_get(&builds->arena, "HF_HOME", &home, error) ||
        !read_lemonades_own(builds, user_folder, error))
        return false;
    if (cache || home) return read_below(builds, cache ? cache : home, cache ? "" : "/hub", error);
    return read_below(builds, user_folder, "/.cache/huggingface/hub", error) &&
           read_below(builds, path_is_absolute(service) ? service : NULL, "/hub", error);
}
