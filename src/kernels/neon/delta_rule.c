// The gated delta rule. Lanes lie across the state's columns.
#include "kernels/neon/neon.h"

void neon_delta_rule(DeltaRule *task) {
    enum { VECTORS = DELTA_COLUMNS / 4 };
    float *const state = task->state;
    const float *const query = task->query, *const key = task->key, decay = task->decay;
    const size_t size = task->size;
    float32x4_t recalled[VECTORS] = {0}, seen[VECTORS] = {0}, delta[VECTORS];
    for (size_t i = 0; i < size; i++) {
        UNROLL
        for (int v = 0; v < VECTORS; v++) {
            float32x4_t old = vld1q_f32(state + i * DELTA_COLUMNS + 4 * v);
            recalled[v] = vfmaq_n_f32(recalled[v], old, key[i]);
            seen[v] = vfmaq_n_f32(seen[v], old, query[i]);
        }
    }
    UNROLL
    for (int v = 0; v < VECTORS; v++) {
        float *values = task->values + 4 * v;
        delta[v] = (vld1q_f32(values) - recalled[v] * decay) * task->beta;
        vst1q_f32(values, vfmaq_n_f32(seen[v] * decay, delta[v], task->overlap));
    }
    for (size_t i = 0; i < size; i++) {
        const float factor = key[i];
        UNROLL
        for (int v = 0; v < VECTORS; v++) {
            float *at = state + i * DELTA_COLUMNS + 4 * v;
            vst1q_f32(at, vfmaq_n_f32(vld1q_f32(at) * decay, delta[v], factor));
        }
    }
}
