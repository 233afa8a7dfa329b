#include "engine/onnx/ort/ort.h"

#include <stdlib.h>
#include <uv.h>

#include "os/library.h"

bool ort_check(const Ort *ort, OrtStatus *status, Error *error) {
    if (!status) return true;
    error_set(error, ERROR_FAULT, "ONNX Runtime: %s", ort->api.GetErrorMessage(status));
    ort->api.ReleaseStatus(status);
    return false;
}

// Whatever matters also comes back as a status.
static void ignore_log(void *user, int level, const char *category, const char *id,
                       const char *place, const char *message) {
    (void)user, (void)level, (void)category, (void)id, (void)place, (void)message;
}

// Asked for a table that it lacks, the runtime complains on the terminal; so read its version
// first.
static bool is_too_old(const char *version) {
    return strncmp(version, "1.", 2) == 0 && strtol(version + 2, NULL, 10) < ORT_OLDEST_API;
}

static bool bind_functions(Ort *ort, Library *library, const char *path, Error *error) {
    const OrtEntry *(*get_entry)(void) =
        (const OrtEntry *(*)(void))library_function(library, "OrtGetApiBase");
    if (!get_entry)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "%s is not ONNX Runtime's library; run `belay setup` to get that", path);
    const OrtEntry *entry = get_entry();
    ort->version = entry->version();
    LibraryFunction *const *table = is_too_old(ort->version) ? NULL : entry->table(ORT_OLDEST_API);
    if (!table)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "%s is ONNX Runtime %s, and Belay needs 1.%d or later; run `belay setup` to "
                    "get it",
                    path, ort->version, ORT_OLDEST_API);
#define BIND(place, result, name, ...) ort->api.name = (result(*)(__VA_ARGS__))table[place];
    ORT_FUNCTIONS(BIND)
#undef BIND
    return true;
}

bool ort_open(Ort *ort, Arena *arena, const char *path, Error *error) {
    (void)arena;
    // Microsoft's builds may start their uploader before there is an environment to turn it off in.
    uv_os_setenv("ORT_DISABLE_TELEMETRY", "1");
    Library *library = library_open(path, error);
    return library && bind_functions(ort, library, path, error) &&
           ORT_CALL(ort, error, CreateEnvWithCustomLogger, ignore_log, NULL, LOG_LEVEL_ERROR,
                    "belay", &ort->env) &&
           ORT_CALL(ort, error, DisableTelemetryEvents, ort->env) &&
           ORT_CALL(ort, error, GetAllocatorWithDefaultOptions, &ort->allocator) &&
           ORT_CALL(ort, error, AllocatorGetInfo, ort->allocator, &ort->cpu_memory);
}

void ort_close(Ort *ort) {
    if (ort->env) ort->api.ReleaseEnv(ort->env);
}
