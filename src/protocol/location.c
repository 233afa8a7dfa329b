#include "protocol/location.h"

#include <stdlib.h>

#include "base/ascii.h"
#include "os/file.h"

bool location_is_flm(const char *location) {
    return ascii_starts_with(slice_of(location), FLM_PREFIX);
}

bool location_is_url(const char *location) {
    return ascii_starts_with(slice_of(location), "http://") ||
           ascii_starts_with(slice_of(location), "https://");
}

EngineKind location_engine(const char *location) {
    if (location_is_flm(location) || location_is_url(location)) return ENGINE_VENDOR;
    char *config = string_printf("%s/" GENAI_CONFIG, location);
    bool is_onnx = config && file_exists(config);
    free(config);
    return is_onnx ? ENGINE_ONNX : ENGINE_CPU;
}

const char *location_name(const char *location) {
    return location_is_flm(location) || location_is_url(location) ? location : path_name(location);
}

const char *engine_name(EngineKind engine) {
    static const char *const names[] = {
        [ENGINE_CPU] = "cpu", [ENGINE_ONNX] = "onnx", [ENGINE_VENDOR] = "vendor"};
    return names[engine];
}
