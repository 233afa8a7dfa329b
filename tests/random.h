// Seeded inputs for tests and benchmarks.
#pragma once

#include "base/hash.h"
#include "kernels/layout.h"

typedef struct {
    uint64_t seed, drawn;
} Random;

static inline size_t random_below(Random *random, size_t limit) {
    return hash_number(random->seed, random->drawn++) % limit;
}

// Within [-1, 1].
static inline float random_float(Random *random) {
    return (float)random_below(random, 2000001) / 1e6F - 1;
}

static inline void random_floats(Random *random, float *out, size_t count, float scale) {
    for (size_t i = 0; i < count; i++) out[i] = random_float(random) * scale;
}

// Finite weights of any type. With `fill` negative the quantized values are random; otherwise
// every byte of them is `fill`, which gives the extremes.
static inline void random_weights(Random *random, WeightType type, uint8_t *out, size_t count,
                                  int fill) {
    const WeightTypeInfo *info = &weight_types[type];
    for (; count; count -= info->block_values, out += info->block_bytes) {
        float value = random_float(random) / 64;
        Half halves[2] = {half_from_float(value), half_from_float(random_float(random) / 64)};
        if (type == TYPE_BF16) halves[0] = float_bits(value) >> 16;
        for (size_t i = 0; info->block_values > 1 && i < info->block_bytes; i++)
            out[i] = fill < 0 ? random_below(random, 256) : (size_t)fill;
        if (type == TYPE_F32)
            memcpy(out, &value, sizeof value);
        else if (info->block_values == 1)
            memcpy(out, halves, sizeof(Half));
        else if (type == TYPE_MXFP4)
            *out = (uint8_t)(float_bits(value) >> 23);
        else
            memcpy(out + layout_of(type).scale_at, halves, layout_of(type).has_min ? 4 : 2);
    }
}
