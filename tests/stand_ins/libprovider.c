// Plays a provider's library, with the exports of AMD's. It offers no device itself: libruntime.c
// does that. STAND_IN_PROVIDER=crash makes it crash while it is registered, and `refuse` fail.
#include "engine/onnx/ort/api.h"
#include "library.h"

typedef OrtStatus *CreateStatus(int code, const char *message); // the first in the table

EXPORT OrtStatus *CreateEpFactories(const char *name, const OrtEntry *entry, const void *logger,
                                    void **factories, size_t most, size_t *count);
EXPORT OrtStatus *ReleaseEpFactory(void *factory);
EXPORT OrtStatus *RegisterCustomOps(OrtSessionOptions *options, const OrtEntry *entry);
EXPORT void RyzenAI_Shutdown(void);

OrtStatus *CreateEpFactories(const char *name, const OrtEntry *entry, const void *logger,
                             void **factories, size_t most, size_t *count) {
    (void)logger, (void)factories, (void)most;
    record("CreateEpFactories\t%s", name ? name : "");
    const char *behaviour = setting("STAND_IN_PROVIDER", "");
    int *volatile nowhere = NULL;
    if (strcmp(behaviour, "crash") == 0) *nowhere = 1; // NOLINT: the crash
    *count = 0;
    if (strcmp(behaviour, "refuse") != 0) return NULL;
    return (*(CreateStatus *const *)entry->table(ORT_OLDEST_API))(1, "the driver is too old");
}

OrtStatus *ReleaseEpFactory(void *factory) {
    (void)factory;
    return NULL;
}

OrtStatus *RegisterCustomOps(OrtSessionOptions *options, const OrtEntry *entry) {
    (void)options, (void)entry;
    record("RegisterCustomOps");
    return NULL;
}

void RyzenAI_Shutdown(void) {
    record("RyzenAI_Shutdown");
}
