// The ONNX Runtime that REAL_ORT_LIBRARY names, with a driver that crashes in its first run.
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "engine/onnx/ort/api.h"

typedef void Function(void);

static const OrtEntry *real;

static void crash(void) {
    raise(SIGSEGV);
}

static const void *table(uint32_t version) {
    static Function *functions[1024];
    Function *const *sound = real->table(version);
#define COPY(place, result, name, ...) \
    functions[place] = strcmp(#name, "Run") ? sound[place] : crash;
    ORT_FUNCTIONS(COPY)
    return (const void *)functions;
}

const OrtEntry *OrtGetApiBase(void);

const OrtEntry *OrtGetApiBase(void) {
    static OrtEntry entry;
    const OrtEntry *(*get_entry)(void);
    void *symbol = dlsym(dlopen(getenv("REAL_ORT_LIBRARY"), RTLD_NOW), "OrtGetApiBase");
    memcpy((void *)&get_entry, (const void *)&symbol, sizeof symbol);
    real = get_entry();
    entry = (OrtEntry){table, real->version};
    return &entry;
}
