// ONNX Runtime's execution providers that Belay can drive.
#pragma once

#include "os/npu.h"

typedef enum {
    PROVIDER_CPU,
    PROVIDER_QNN,
    PROVIDER_RYZENAI,
    PROVIDER_VITISAI,
    PROVIDER_OPENVINO,
    PROVIDER_COUNT,
} ProviderId;

typedef struct {
    ProviderId id;
    const char *name;         // as genai_config.json has it
    const char *runtime_name; // as ONNX Runtime and Windows ML have it
    NpuMaker maker;
    const char *library;       // NULL for the one that is built into the runtime
    const char *built_in_part; // in the maker's own build of the runtime, if it has another name
    const char *package;       // the maker's Python package that holds the library, or NULL
    const char *const *places; // where the maker's installer puts it, as patterns; ends with NULL
    const char *remedy;        // for when it is missing
    const char *advice;        // for when `belay setup` cannot fetch it
} Provider;

extern const Provider providers[PROVIDER_COUNT];

// Ignores case and an ending of "ExecutionProvider". NULL if there is none of this name.
const Provider *provider_named(Slice name);
