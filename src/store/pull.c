#include "store/pull.h"

#include <inttypes.h>

#include "base/ascii.h"
#include "format/json.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "store/catalog.h"
#include "store/choose.h"
#include "store/download.h"
#include "store/edit.h"
#include "store/lookup.h"
#include "store/place.h"

typedef struct {
    const char *home;
    const PullSettings *settings;
    Name name;
    const char *partial; // the name's own folder for unfinished downloads
    Hub hub;
    Arena arena;
} Pull;

// One repository's files on their way into the store.
typedef struct {
    const char *repository;
    Choice choice;
    json_t *download; // as the manifest will record it
    const char *staging, *destination;
} Fetch;

static void report(const Pull *pull, PullStep step, const char *subject) {
    pull->settings->report(pull->settings->user, &(PullProgress){step, subject, 0, 0});
}

static bool check_download(Pull *pull, const json_t *download, Error *error) {
    const char *folder = download_folder(&pull->arena, pull->home, download, error);
    const json_t *files = json_member(download, "files");
    bool ok = folder;
    for (size_t i = 0; ok && i < json_array_size(files); i++) {
        const json_t *entry = json_array_get(files, i);
        HubFile file = {.path = json_string_value(json_member(entry, "name")),
                        .size = (uint64_t)json_integer_value(json_member(entry, "size"))};
        Slice sha256 = json_slice(json_member(entry, "sha256"));
        if (sha256.size < sizeof file.digest.hex && sha256.size)
            memcpy(file.digest.hex, sha256.data, sha256.size);
        const char *path = path_format(&pull->arena, error, "%s/%s", folder, file.path);
        Digest found;
        ok = path && download_check(&file, path, pull->settings, &found, error);
    }
    return ok;
}

// Says why, if the name is there but needs a new download.
static bool is_installed_and_whole(Pull *pull) {
    Manifest manifest;
    Error problem;
    bool whole = manifest_read(pull->home, &pull->name, &manifest, &problem);
    if (!whole && problem.code == ERROR_NOT_FOUND) return false;
    for (size_t i = 0; whole && i < manifest.model.variant_count; i++) {
        const json_t *download = manifest_download(&manifest, i);
        FileInfo info;
        const char *path = manifest.model.variants[i].path;
        whole = download ? check_download(pull, download, &problem)
                         : place_is_vendor(path) || file_info(path, &info, &problem);
    }
    manifest_free(&manifest);
    report(pull, PULL_NOTICE,
           whole ? "already installed; --force downloads it again" : problem.message);
    return whole;
}

static bool choose(Pull *pull, const char *quantization, Fetch *fetch, Error *error) {
    Hub *hub = &pull->hub;
    HubFiles listing;
    if (!hub_list(hub, fetch->repository, &listing, error)) return false;
    json_t *index = NULL;
    if (!quantization && choose_needs_index(&listing)) {
        index = hub_read_json(hub, fetch->repository, SHARD_INDEX, error);
        if (!index) return false;
    }
    bool ok = choose_files(&pull->arena, &listing, quantization, index, &fetch->choice, error);
    json_decref(index);
    for (size_t i = 0; ok && i < fetch->choice.files.count; i++)
        ok = hub_complete(hub, fetch->repository, &fetch->choice.files.items[i], error);
    return ok;
}

// The same files always get the same folder, so names share it, and an update never alters it.
static const char *name_folder(Arena *arena, const Fetch *fetch, Error *error) {
    Buffer text = {0};
    for (size_t i = 0; i < fetch->choice.files.count; i++) {
        const HubFile *file = &fetch->choice.files.items[i];
        buffer_printf(&text, "%s %" PRIu64 " %s\n", file->path, file->size, file->digest.hex);
    }
    buffer_append_text(&text, fetch->repository);
    for (size_t i = 0; i < text.size; i++) text.data[i] = ascii_lower(text.data[i]);
    Digest digest;
    bool ok = text.failed ? FAIL_MEMORY(error) : sha256_bytes(buffer_slice(&text), &digest, error);
    const char *label = ok ? path_name(text.data) : NULL;
    if (ok && !path_is_plain_name(slice_of(label))) label = "model";
    const char *folder = ok ? path_format(arena, error, "%.64s-%.12s", label, digest.hex) : NULL;
    buffer_free(&text);
    return folder;
}

static bool prepare(Pull *pull, Fetch *fetch, Error *error) {
    const char *folder = name_folder(&pull->arena, fetch, error);
    if (!folder) return false;
    const char *gguf = fetch->choice.is_gguf ? path_name(fetch->choice.files.items[0].path) : NULL;
    fetch->download = json_pack("{ss ss ss* s[]}", "repository", fetch->repository, "folder",
                                folder, "gguf", gguf, "files");
    if (!fetch->download) return FAIL_MEMORY(error);
    fetch->staging = path_format(&pull->arena, error, "%s/%s", pull->partial, folder);
    fetch->destination = download_folder(&pull->arena, pull->home, fetch->download, error);
    return fetch->staging && fetch->destination && folder_create(fetch->staging, error);
}

static const char *place(Pull *pull, const char *folder, const HubFile *file, Error *error) {
    return path_format(&pull->arena, error, "%s/%s", folder, path_name(file->path));
}

static bool obtain(Pull *pull, Fetch *fetch, const HubFile *file, Error *error) {
    const PullSettings *settings = pull->settings;
    const char *staged = place(pull, fetch->staging, file, error);
    const char *installed = place(pull, fetch->destination, file, error);
    if (!staged || !installed) return false;
    bool has_digest = file->digest.hex[0];
    if (!has_digest) {
        error_set(error, ERROR_NONE, "the hub gives no digest for %s; checking only its size",
                  file->path);
        report(pull, PULL_NOTICE, error->message);
    }
    Digest sha256;
    if (!(has_digest && download_check(file, staged, settings, &sha256, error))) {
        if (!file_delete(staged, error)) return false;
        bool shared = has_digest && !settings->force &&
                      download_check(file, installed, settings, &sha256, error);
        if (!shared &&
            !download_file(&pull->hub, fetch->repository, file, staged, settings, &sha256, error))
            return false;
    }
    json_t *entry = json_pack("{ss sI ss}", "name", path_name(file->path), "size",
                              (json_int_t)file->size, "sha256", sha256.hex);
    return !json_array_append_new(json_member(fetch->download, "files"), entry) ||
           FAIL_MEMORY(error);
}

// A new folder appears in one step. An old one has the same content, and is mended file by file.
static bool move_into_place(Pull *pull, const Fetch *fetch, Error *error) {
    const char *models = path_format(&pull->arena, error, "%s/" MODELS_FOLDER, pull->home);
    bool ok =
        models && folder_create(models, error) &&
        (file_exists(fetch->destination) || file_move(fetch->staging, fetch->destination, error));
    for (size_t i = 0; ok && i < fetch->choice.files.count; i++) {
        const HubFile *file = &fetch->choice.files.items[i];
        const char *staged = place(pull, fetch->staging, file, error);
        const char *installed = place(pull, fetch->destination, file, error);
        if (!staged || !installed) return false;
        ok = file_exists(staged)
                 ? file_move(staged, installed, error)
                 : file_exists(installed) ||
                       FAIL(error, ERROR_SYSTEM, "%s was removed during the pull; pull again",
                            installed);
    }
    return ok;
}

// If so, the pull only mends files, and the variants and template that the user added stay.
static bool is_recorded(const Pull *pull, const Fetch *fetch) {
    Manifest manifest;
    Error ignored;
    bool found = false;
    manifest_read(pull->home, &pull->name, &manifest, &ignored);
    for (size_t i = 0; !found && i < manifest.model.variant_count; i++)
        found = json_equal(manifest_download(&manifest, i), fetch->download);
    manifest_free(&manifest);
    return found;
}

static bool install(Pull *pull, const Fetch *fetch, Error *error) {
    json_t *records = json_pack("[{sO}]", "download", fetch->download);
    if (!records) return FAIL_MEMORY(error);
    FileLock lock;
    bool ok = edit_lock_store(&lock, pull->home, error) && move_into_place(pull, fetch, error) &&
              (is_recorded(pull, fetch) || edit_replace(pull->home, &pull->name, records, error));
    lock_release(&lock);
    json_decref(records);
    return ok && folder_delete(pull->partial, error);
}

// `unsuitable` says that the repository is closed to us or lacks the model, so another may do.
static bool pull_source(Pull *pull, const char *text, bool *unsuitable, Error *error) {
    Name source;
    if (!name_parse(&source, text, error)) return false;
    Fetch fetch = {.repository = arena_copy(&pull->arena, name_repository(&source))};
    if (!fetch.repository) return FAIL_MEMORY(error);
    report(pull, PULL_LISTING, fetch.repository);
    bool chosen = choose(pull, name_tag(&source), &fetch, error);
    bool ok = chosen && prepare(pull, &fetch, error);
    pull->hub.refused &= !chosen;
    for (size_t i = 0; ok && i < fetch.choice.files.count; i++)
        ok = obtain(pull, &fetch, &fetch.choice.files.items[i], error);
    ok = ok && install(pull, &fetch, error);
    json_decref(fetch.download);
    if (ok) return true;
    if (fetch.staging) folder_delete_if_empty(fetch.staging);
    folder_delete_if_empty(pull->partial);
    *unsuitable = pull->hub.refused ||
                  (!chosen && (error->code == ERROR_NOT_FOUND || error->code == ERROR_UNSUPPORTED));
    error_prefix(error, "%s", fetch.repository);
    return false;
}

static bool pull_first_source(Pull *pull, const json_t *sources, Error *error) {
    for (size_t i = 0; i < json_array_size(sources); i++) {
        if (i) report(pull, PULL_NOTICE, error->message);
        bool unsuitable = false;
        if (pull_source(pull, json_string_value(json_array_get(sources, i)), &unsuitable, error))
            return true;
        if (!unsuitable) return false;
    }
    if (pull->hub.refused)
        error_set(error, error->code,
                  "%s; check the name, and set HF_TOKEN if the repository is gated or private",
                  error->message);
    return false;
}

static json_t *find_sources(Name *name, Error *error) {
    json_t *sources = NULL;
    if (name_repository(name).data) {
        sources = json_pack("[s]", name->text);
        if (!sources) error_out_of_memory(error);
    } else if (catalog_find(name, &sources, error) && !sources) {
        error_set(
            error, ERROR_NOT_FOUND,
            "\"%s\" is not in the catalog; `belay pull --help` lists it, and owner/repository "
            "names a model on Hugging Face",
            name->text);
    }
    return sources;
}

static bool lock_name(Pull *pull, FileLock *lock, Error *error) {
    if (edit_lock_name(lock, pull->home, &pull->name, false, error)) return true;
    if (error->code != ERROR_BUSY) return false;
    report(pull, PULL_WAITING, pull->name.text);
    return edit_lock_name(lock, pull->home, &pull->name, true, error);
}

static bool pull_locked(Pull *pull, const json_t *sources, Error *error) {
    if (!pull->settings->force && is_installed_and_whole(pull)) return true;
    pull->partial = edit_partial_folder(&pull->arena, pull->home, &pull->name, error);
    if (!pull->partial || !hub_open(&pull->hub, error)) return false;
    bool ok = pull_first_source(pull, sources, error);
    hub_close(&pull->hub);
    return ok;
}

bool store_pull(const char *home, const char *name, const PullSettings *settings, Error *error) {
    Pull pull = {.home = home, .settings = settings};
    if (!lookup_name(home, name, &pull.name, error)) return false;
    Name source = pull.name; // the user's own model may go by a catalog alias, and keeps it
    json_t *sources = find_sources(&source, error);
    if (!sources) return false;
    FileLock lock;
    bool ok = lock_name(&pull, &lock, error) && pull_locked(&pull, sources, error);
    if (!ok && !name_repository(&source).data)
        error_prefix(error, "cannot pull %s", pull.name.text);
    lock_release(&lock);
    json_decref(sources);
    arena_free(&pull.arena);
    return ok;
}

bool store_pulls_unasked(const char *name) {
    Name parsed;
    Error ignored;
    json_t *sources = NULL;
    bool known = name_parse(&parsed, name, &ignored) &&
                 (parsed.has_hub_address || (catalog_find(&parsed, &sources, &ignored) && sources));
    json_decref(sources);
    return known;
}
