#include "protocol/location.h"

#include <stdlib.h>

#include "base/ascii.h"
#include "os/file.h"
#include "os/system.h"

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

// The start of the component before the one at `name`.
static const char *one_up(const char *path, const char *name) {
    if (name > path) name--;
    while (name > path && !strchr("/" PATH_SEPARATOR, name[-1])) name--;
    return name;
}

// Foundry Local's "v2" and the commit in Hugging Face's "snapshots/COMMIT" say nothing alone.
const char *location_name(const char *location) {
    enum { COMMIT_DIGITS = 40 };
    if (location_is_flm(location) || location_is_url(location)) return location;
    const char *name = path_name(location), *parent = one_up(location, name);
    if (name[0] == 'v' && name[1] && !name[1 + strspn(name + 1, "0123456789")]) return parent;
    bool is_snapshot =
        strlen(name) == COMMIT_DIGITS && ascii_starts_with(slice_of(parent), "snapshots");
    return is_snapshot ? one_up(location, parent) : name;
}

const char *engine_name(EngineKind engine) {
    static const char *const names[] = {
        [ENGINE_CPU] = "cpu", [ENGINE_ONNX] = "onnx", [ENGINE_VENDOR] = "vendor"};
    return names[engine];
}
