// Each is its gate times a sigmoid, so the kernels' exponential serves them all. The rest is plain
// arithmetic, which rounds alike everywhere.
#include "ops/activation.h"

enum { PIECE = 256 };

static void gelu(const Kernels *kernels, float *out, const float *gate, const float *value,
                 size_t count) {
    const float twice_root_of_2_over_pi = 1.5957691216F;
    float e[PIECE] = {0};
    for (size_t i = 0; i < count; i++) e[i] = gate[i] * (1 + 0.044715F * gate[i] * gate[i]);
    kernels->exponentiate(e, e, count, 0, -twice_root_of_2_over_pi);
    for (size_t i = 0; i < count; i++) out[i] = gate[i] / (1 + e[i]) * value[i];
}

// The error function is formula 7.1.26 of Abramowitz and Stegun, which is good to 1.5e-7.
static void exact_gelu(const Kernels *kernels, float *out, const float *gate, const float *value,
                       size_t count) {
    float e[PIECE] = {0};
    for (size_t i = 0; i < count; i++) e[i] = gate[i] * gate[i];
    kernels->exponentiate(e, e, count, 0, -0.5F);
    for (size_t i = 0; i < count; i++) {
        float size = fabsf(gate[i]), t = 1 / (1 + 0.231641888F * size);
        float series = 1.421413741F + t * (-1.453152027F + t * 1.061405429F);
        float erfc = t * (0.254829592F + t * (-0.284496736F + t * series)) * e[i];
        out[i] = 0.5F * (gate[i] + size - size * erfc) * value[i];
    }
}

static void sigmoid(const Kernels *kernels, float *out, const float *gate, const float *value,
                    size_t count) {
    float e[PIECE];
    kernels->exponentiate(e, gate, count, 0, -1);
    for (size_t i = 0; i < count; i++) out[i] = value[i] / (1 + e[i]);
}

// The comparisons let a NaN through.
static void clamped(const Kernels *kernels, Activation activation, float *out, const float *gate,
                    const float *value, size_t count) {
    const float limit = activation.limit;
    float bounded[PIECE] = {0}, e[PIECE];
    for (size_t i = 0; i < count; i++) bounded[i] = limit < gate[i] ? limit : gate[i];
    kernels->exponentiate(e, bounded, count, 0, -activation.slope);
    for (size_t i = 0; i < count; i++) {
        float below = limit < value[i] ? limit : value[i];
        out[i] = bounded[i] / (1 + e[i]) * ((-limit > below ? -limit : below) + 1);
    }
}

void activate(const Kernels *kernels, Activation activation, float *out, const float *gate,
              const float *value, size_t count) {
    for (size_t at = 0; at < count; at += PIECE) {
        size_t size = MIN(PIECE, count - at);
        switch (activation.kind) {
        case GATE_SILU: kernels->swiglu(out + at, gate + at, value + at, size); break;
        case GATE_GELU: gelu(kernels, out + at, gate + at, value + at, size); break;
        case GATE_EXACT_GELU: exact_gelu(kernels, out + at, gate + at, value + at, size); break;
        case GATE_SIGMOID: sigmoid(kernels, out + at, gate + at, value + at, size); break;
        case GATE_CLAMPED: clamped(kernels, activation, out + at, gate + at, value + at, size);
        }
    }
}
