// The kernels that take an exponential of every value.
#pragma once

#include "kernels/x86/wide.h"

void KERNEL(swiglu)(float *out, const float *gate, const float *up, size_t count) {
    for (size_t i = 0; i < count; i += LANES) {
        Floats g = load_some(gate + i, count - i);
        Floats silu = g / (splat(1) + exp_lanes(-g));
        store_some(out + i, count - i, silu * load_some(up + i, count - i));
    }
}

void KERNEL(exponentiate)(float *out, const float *x, size_t count, float shift, float scale) {
    for (size_t i = 0; i < count; i += LANES) {
        Floats shifted = load_some(x + i, count - i) - splat(shift);
        store_some(out + i, count - i, exp_lanes(shifted * splat(scale)));
    }
}
