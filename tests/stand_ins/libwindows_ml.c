// Plays Windows ML's catalog, with one provider in it that Belay can use.
//
//   STAND_IN_CATALOG_NAME   the provider's name
//   STAND_IN_CATALOG_PATH   its library
//   STAND_IN_CATALOG_STATE  "ready", "not ready" or "not present"
//   STAND_IN_CATALOG_FAILS  a function that fails
#include <stdint.h>

#include "library.h"

#define E_FAIL ((int32_t)0x80004005)
#define E_INVALIDARG ((int32_t)0x80070057)

typedef struct {
    const char *name, *version;
} Info;
typedef int Visit(void *provider, const Info *info, void *context);

EXPORT int32_t WinMLEpCatalogCreate(void **catalog);
EXPORT void WinMLEpCatalogRelease(void *catalog);
EXPORT int32_t WinMLEpCatalogEnumProviders(void *catalog, Visit *visit, void *context);
EXPORT int32_t WinMLEpGetReadyState(void *provider, int *state);
EXPORT int32_t WinMLEpEnsureReady(void *provider);
EXPORT int32_t WinMLEpGetLibraryPathSize(void *provider, size_t *size);
EXPORT int32_t WinMLEpGetLibraryPath(void *provider, size_t size, char *path, size_t *used);

static char the_catalog, the_provider;
static bool was_made_ready;

static int32_t enter(const char *function, bool has_good_arguments) {
    record("%s", function);
    if (!has_good_arguments) return E_INVALIDARG;
    return strcmp(function, setting("STAND_IN_CATALOG_FAILS", "")) == 0 ? E_FAIL : 0;
}

static int current_state(void) {
    const char *state = setting("STAND_IN_CATALOG_STATE", "not ready");
    return was_made_ready || !strcmp(state, "ready") ? 0 : !strcmp(state, "not ready") ? 1 : 2;
}

static const char *current_path(void) {
    return current_state() ? "" : setting("STAND_IN_CATALOG_PATH", "");
}

int32_t WinMLEpCatalogCreate(void **catalog) {
    int32_t result = enter(__func__, true);
    *catalog = result ? NULL : &the_catalog;
    return result;
}

void WinMLEpCatalogRelease(void *catalog) {
    if (enter(__func__, catalog == &the_catalog) == E_INVALIDARG) abort();
}

int32_t WinMLEpCatalogEnumProviders(void *catalog, Visit *visit, void *context) {
    static char another;
    int32_t result = enter(__func__, catalog == &the_catalog);
    if (!result && visit(&another, NULL, context) &&
        visit(&another, &(Info){"MIGraphXExecutionProvider", "1"}, context))
        visit(&the_provider, &(Info){setting("STAND_IN_CATALOG_NAME", ""), "1"}, context);
    return result;
}

int32_t WinMLEpGetReadyState(void *provider, int *state) {
    *state = current_state();
    return enter(__func__, provider == &the_provider);
}

int32_t WinMLEpEnsureReady(void *provider) {
    int32_t result = enter(__func__, provider == &the_provider);
    was_made_ready = !result;
    return result;
}

int32_t WinMLEpGetLibraryPathSize(void *provider, size_t *size) {
    *size = strlen(current_path()) + 1;
    return enter(__func__, provider == &the_provider);
}

int32_t WinMLEpGetLibraryPath(void *provider, size_t size, char *path, size_t *used) {
    size_t needed = strlen(current_path()) + 1;
    int32_t result = enter(__func__, provider == &the_provider && size >= needed);
    if (!result) memcpy(path, current_path(), needed);
    if (used) *used = needed;
    return result;
}
