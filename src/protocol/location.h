// Where a variant is: the path of a file or folder, `flm:TAG`, or a server's URL with the name of
// its model after a `#`. The location alone decides which engine runs it.
#pragma once

#include <stdbool.h>

typedef enum { ENGINE_CPU, ENGINE_ONNX, ENGINE_VENDOR } EngineKind;

#define FLM_PREFIX "flm:"
#define GENAI_CONFIG "genai_config.json"

bool location_is_flm(const char *location);
bool location_is_url(const char *location);
// Looks at the disk to tell a vendor's ONNX folder from a model of the `cpu` engine.
EngineKind location_engine(const char *location);
// What reports call the variant. It lies within `location`.
const char *location_name(const char *location);

const char *engine_name(EngineKind engine);
