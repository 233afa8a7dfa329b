// The numbers in a tensor, whichever of the float types it has.
#pragma once

#include "engine/onnx/backend.h"

bool element_is_float(ElementType type);
// How many elements a tensor has, once all its sizes are known.
size_t port_size(const Port *port);

void elements_widen(float *out, const void *elements, ElementType type, size_t count);
// True too if they are not floats.
bool elements_are_finite(const void *elements, ElementType type, size_t count);
