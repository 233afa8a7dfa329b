// The ONNX Runtime library, loaded and started.
#pragma once

#include <stdatomic.h>

#include "base/error.h"
#include "engine/onnx/ort/api.h"

typedef struct {
    OrtFunctions api;
    const OrtEntry *entry;
    const char *version;
    OrtEnv *env;
    OrtAllocator *allocator; // the runtime's own, for the CPU
    const OrtMemoryInfo *cpu_memory;
    // The first error that was logged since `complaints` was zeroed. A provider that cannot start
    // says why only there.
    char complaint[400];
    atomic_uint complaints;
} Ort;

// `ort` must be zeroed, and must be closed even after a failure.
bool ort_open(Ort *ort, const char *path, Error *error);
void ort_close(Ort *ort);

// Whether a call succeeded. If not, frees its status and gives its message as an ERROR_FAULT.
bool ort_check(const Ort *ort, OrtStatus *status, Error *error);

#define ORT_CALL(ort, error, function, ...) ort_check(ort, (ort)->api.function(__VA_ARGS__), error)
