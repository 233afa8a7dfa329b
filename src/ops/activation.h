// The functions that gate a value.
#pragma once

#include "kernels/kernels.h"

typedef enum { GATE_SILU, GATE_GELU, GATE_SIGMOID, GATE_CLAMPED, GATE_EXACT_GELU } GateKind;

// Plain GELU is the tanh form. The clamped one limits both inputs, steepens SiLU's sigmoid by
// `slope`, and adds 1 to the value.
typedef struct {
    GateKind kind;
    float slope, limit;
} Activation;

// out = activation(gate) * value. `out` may be either.
void activate(const Kernels *kernels, Activation activation, float *out, const float *gate,
              const float *value, size_t count);
