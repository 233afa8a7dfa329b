#include "engine/onnx/elements.h"

#include <math.h>

#include "kernels/numbers.h"

bool element_is_float(ElementType type) {
    return type == ELEMENT_F32 || type == ELEMENT_F16 || type == ELEMENT_BF16;
}

size_t port_size(const Port *port) {
    size_t size = 1;
    for (size_t axis = 0; axis < port->rank; axis++) size *= (size_t)port->shape[axis];
    return size;
}

static float element_at(const void *elements, ElementType type, size_t index) {
    if (type == ELEMENT_F32) return ((const float *)elements)[index];
    uint16_t bits = ((const uint16_t *)elements)[index];
    return type == ELEMENT_F16 ? half_to_float(bits) : float_from_bits((uint32_t)bits << 16);
}

void elements_widen(float *out, const void *elements, ElementType type, size_t count) {
    for (size_t i = 0; i < count; i++) out[i] = element_at(elements, type, i);
}

bool elements_are_finite(const void *elements, ElementType type, size_t count) {
    if (!element_is_float(type)) return true;
    for (size_t i = 0; i < count; i++)
        if (!isfinite(element_at(elements, type, i))) return false;
    return true;
}
