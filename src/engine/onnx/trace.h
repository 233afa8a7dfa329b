// Says where a NaN or an infinity first showed. A vendor's graph is closed, but what it writes to
// the cache tells the layer.
#pragma once

#include "engine/onnx/route.h"

// Looks at what the route's first `leg_count` legs have just written. Leaves `culprit` alone if
// that is all finite.
void trace_route(const Route *route, size_t leg_count, char *culprit, size_t size);
