// The gated delta rule. Lanes lie across the state's columns.
#pragma once

#include "kernels/x86/wide.h"

void KERNEL(delta_rule)(DeltaRule *task) {
    enum { VECTORS = DELTA_COLUMNS / LANES };
    float *const state = task->state;
    const float *const query = task->query, *const key = task->key;
    const size_t size = task->size;
    const Floats decay = splat(task->decay);
    Floats recalled[VECTORS] = {0}, seen[VECTORS] = {0}, delta[VECTORS];
    for (size_t i = 0; i < size; i++) {
        UNROLL
        for (int v = 0; v < VECTORS; v++) {
            Floats old = WIDE(loadu_ps)(state + i * DELTA_COLUMNS + v * LANES);
            recalled[v] = fuse(splat(key[i]), old, recalled[v]);
            seen[v] = fuse(splat(query[i]), old, seen[v]);
        }
    }
    UNROLL
    for (int v = 0; v < VECTORS; v++) {
        float *values = task->values + v * LANES;
        delta[v] = (WIDE(loadu_ps)(values) - recalled[v] * decay) * splat(task->beta);
        WIDE(storeu_ps)(values, fuse(splat(task->overlap), delta[v], seen[v] * decay));
    }
    for (size_t i = 0; i < size; i++) {
        Floats factor = splat(key[i]);
        UNROLL
        for (int v = 0; v < VECTORS; v++) {
            float *at = state + i * DELTA_COLUMNS + v * LANES;
            WIDE(storeu_ps)(at, fuse(factor, delta[v], WIDE(loadu_ps)(at) * decay));
        }
    }
}
