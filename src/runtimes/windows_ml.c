// The calls are those of Microsoft's WinMLEpCatalog.h. Its structure for a provider has changed
// between releases, so only the first field, the name, is read.
#include "runtimes/windows_ml.h"

#include <inttypes.h>

#include "os/path.h"
#include "runtimes/search.h"

typedef int32_t Result; // an HRESULT: negative for a failure

enum { STATE_READY, STATE_NOT_READY, STATE_NOT_PRESENT };
enum { LONGEST_PATH = 3 * 32768 };

typedef int Visit(void *entry, const char *const *name, void *user); // 0 stops

typedef struct {
    Result (*create)(void **catalog);
    Result (*list)(void *catalog, Visit *visit, void *user);
    Result (*state)(void *entry, int *state);
    Result (*ensure_ready)(void *entry);
    Result (*path_size)(void *entry, size_t *size);
    Result (*path)(void *entry, size_t size, char *path, size_t *used);
} Calls;

static bool bind_calls(Library *library, Calls *calls, Error *error) {
#define BIND(field, name) (calls->field = (__typeof__(calls->field))library_function(library, name))
    return (BIND(create, "WinMLEpCatalogCreate") && BIND(list, "WinMLEpCatalogEnumProviders") &&
            BIND(state, "WinMLEpGetReadyState") && BIND(ensure_ready, "WinMLEpEnsureReady") &&
            BIND(path_size, "WinMLEpGetLibraryPathSize") && BIND(path, "WinMLEpGetLibraryPath")) ||
           FAIL(error, ERROR_UNSUPPORTED,
                "this copy of Windows ML has no catalog; run `belay setup` for a newer one");
#undef BIND
}

static bool check(Result result, const char *action, Error *error) {
    return result >= 0 ||
           FAIL(error, ERROR_UNSUPPORTED,
                "Windows ML could not %s (0x%08" PRIX32 "); it needs Windows 11 24H2 or later, "
                "with Windows Update working",
                action, (uint32_t)result);
}

static bool read_path(const Calls *calls, void *entry, Arena *arena, const char **path,
                      Error *error) {
    static const char action[] = "say where the provider is";
    size_t size = 0;
    if (!check(calls->path_size(entry, &size), action, error)) return false;
    size = MIN(size, LONGEST_PATH);
    char *text = arena_alloc(arena, size + 1, 1);
    if (!text) return FAIL_MEMORY(error);
    if (size && !check(calls->path(entry, size, text, NULL), action, error)) return false;
    if (!path_is_absolute(text))
        return FAIL(error, ERROR_UNSUPPORTED,
                    "Windows ML gave no path for the provider; run `belay setup` again");
    *path = text;
    return true;
}

typedef struct {
    const Provider *provider;
    void *entry; // lasts as long as the catalog
} Wanted;

// Microsoft's guide has both "QNN" and "QNNExecutionProvider".
static int visit(void *entry, const char *const *name, void *user) {
    Wanted *wanted = user;
    if (name && provider_named(slice_of(*name)) == wanted->provider) wanted->entry = entry;
    return !wanted->entry;
}

static bool find(const Calls *calls, void *catalog, Arena *arena, const Provider *provider,
                 bool may_download, const char **path, Error *error) {
    Wanted wanted = {.provider = provider};
    if (!check(calls->list(catalog, visit, &wanted), "list its providers", error)) return false;
    void *entry = wanted.entry;
    int state = STATE_NOT_PRESENT;
    if (!entry) return true;
    if (!check(calls->state(entry, &state), "say whether the provider is installed", error))
        return false;
    if (state != STATE_READY && state != STATE_NOT_READY && !may_download) return true;
    // For one that is installed, this only adds its package to this process.
    return (state == STATE_READY ||
            check(calls->ensure_ready(entry), "get the provider ready", error)) &&
           read_path(calls, entry, arena, path, error);
}

bool windows_ml_find(WindowsMl *ml, Arena *arena, const char *home, const Provider *provider,
                     bool may_download, const char **path, Error *error) {
    *path = NULL;
    if (!ml->library) {
        const char *file;
        if (!search_catalog(arena, home, &file, error)) return false;
        if (!file) return true;
        if (!(ml->library = library_open(file, error))) return false;
    }
    Calls calls;
    if (!bind_calls(ml->library, &calls, error) ||
        (!ml->catalog && !check(calls.create(&ml->catalog), "open its catalog", error)) ||
        !find(&calls, ml->catalog, arena, provider, may_download, path, error))
        return false;
    if (*path || provider->id != PROVIDER_RYZENAI) return true;
    // AMD has one package in the catalog, under the name of its other provider.
    const char *other = NULL;
    return find(&calls, ml->catalog, arena, &providers[PROVIDER_VITISAI], may_download, &other,
                error) &&
           (!other || search_beside(arena, other, provider->library, path, error));
}

void windows_ml_close(WindowsMl *ml) {
    if (!ml->catalog) return;
    void (*release)(void *) =
        (void (*)(void *))library_function(ml->library, "WinMLEpCatalogRelease");
    if (release) release(ml->catalog);
    ml->catalog = NULL;
}
