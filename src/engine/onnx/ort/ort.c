#include "engine/onnx/ort/ort.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "os/environment.h"
#include "os/library.h"

// A provider's message can be mostly C++ signatures, with the cause at its very end.
enum { MESSAGE_START = 130, MESSAGE_END = 430 };

bool ort_check(const Ort *ort, OrtStatus *status, Error *error) {
    if (!status) return true;
    const char *message = ort->api.GetErrorMessage(status);
    size_t size = strlen(message);
    if (size <= MESSAGE_START + MESSAGE_END)
        error_set(error, ERROR_FAULT, "ONNX Runtime: %s", message);
    else
        error_set(error, ERROR_FAULT, "ONNX Runtime: %.*s ... %s", MESSAGE_START, message,
                  message + size - MESSAGE_END);
    ort->api.ReleaseStatus(status);
    return false;
}

static void keep_complaint(void *user, int level, const char *category, const char *id,
                           const char *place, const char *message) {
    (void)category, (void)id, (void)place;
    Ort *ort = user;
    if (level >= LOG_LEVEL_ERROR && atomic_fetch_add(&ort->complaints, 1) == 0)
        snprintf(ort->complaint, sizeof ort->complaint, "%s", message);
}

// Asked for a table that it lacks, the runtime complains on the terminal; so read its version
// first.
static uint32_t table_to_ask_for(const char *version) {
    if (strncmp(version, "1.", 2) != 0) return ORT_AUDIT_API;
    return (uint32_t)MIN(strtoul(version + 2, NULL, 10), ORT_AUDIT_API);
}

static bool bind_functions(Ort *ort, Library *library, const char *path, Error *error) {
    const OrtEntry *(*get_entry)(void) =
        (const OrtEntry *(*)(void))library_function(library, "OrtGetApiBase");
    if (!get_entry)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "%s is not ONNX Runtime's library; run `belay setup` to get that", path);
    ort->entry = get_entry();
    ort->version = ort->entry->version();
    uint32_t api = table_to_ask_for(ort->version);
    LibraryFunction *const *table = api < ORT_OLDEST_API ? NULL : ort->entry->table(api);
    if (!table)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "%s is ONNX Runtime %s, and Belay needs 1.%d or later; run `belay setup` to "
                    "get it",
                    path, ort->version, ORT_OLDEST_API);
#define BIND(place, result, name, ...) ort->api.name = (result(*)(__VA_ARGS__))table[place];
    ORT_FUNCTIONS(BIND)
    if (api >= ORT_AUDIT_API) {
        ORT_AUDIT_FUNCTIONS(BIND)
    }
#undef BIND
    return true;
}

bool ort_open(Ort *ort, const char *path, Error *error) {
    // Microsoft's builds may start their uploader before there is an environment to turn it off in.
    if (!environment_set("ORT_DISABLE_TELEMETRY", "1", error)) return false;
    Library *library = library_open(path, error);
    return library && bind_functions(ort, library, path, error) &&
           ORT_CALL(ort, error, CreateEnvWithCustomLogger, keep_complaint, ort, LOG_LEVEL_ERROR,
                    "belay", &ort->env) &&
           ORT_CALL(ort, error, DisableTelemetryEvents, ort->env) &&
           ORT_CALL(ort, error, GetAllocatorWithDefaultOptions, &ort->allocator) &&
           ORT_CALL(ort, error, AllocatorGetInfo, ort->allocator, &ort->cpu_memory);
}

void ort_close(Ort *ort) {
    if (ort->env) ort->api.ReleaseEnv(ort->env);
}
