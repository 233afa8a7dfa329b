#include "kernels/blocks.h"

#include <assert.h>

static float read_half(const uint8_t bytes[2]) {
    return weight_as_float(TYPE_F16, bytes, 0);
}

static void unpack_32(const uint8_t *scale, const uint8_t *min, const uint8_t *high,
                      const uint8_t *low, int offset, UnpackedBlock *out) {
    out->scale = read_half(scale);
    out->has_min = min;
    if (min) out->min = read_half(min);
    for (int i = 0; i < 16; i++) {
        out->values[i] = (int8_t)((low[i] & 15) - offset);
        out->values[i + 16] = (int8_t)((low[i] >> 4) - offset);
    }
    for (int i = 0; high && i < 32; i++) out->values[i] += (high[i / 8] >> i % 8 & 1) << 4;
}

static void look_up_32(const int8_t table[16], const uint8_t *low, int8_t *values) {
    for (int i = 0; i < 32; i++) values[i] = table[low[i % 16] >> i / 16 * 4 & 15];
}

// The smallest exponent counts as zero. The largest marks a bad block, and gives no finite weight.
static void unpack_mxfp4(const BlockMXFP4 *block, UnpackedBlock *out) {
    out->scale = float_from_bits((uint32_t)block->scale << 23) * 0.5F;
    look_up_32(mxfp4_values, block->low, out->values);
}

static void unpack_iq4_xs(const BlockIQ4_XS *block, UnpackedBlock *out) {
    out->scale = read_half(block->scale);
    for (int g = 0; g < 8; g++) {
        int scale = (block->groups_low[g / 2] >> g % 2 * 4 & 15) |
                    (block->groups_high[g / 4] >> g % 4 * 2 & 3) << 4;
        out->group_scales[2 * g] = out->group_scales[2 * g + 1] = (int16_t)(scale - 32);
        look_up_32(iq4_values, block->low + 16 * g, out->values + 32 * g);
    }
}

// Weight i's lowest two bits, in Q2_K and Q3_K.
static int two_bits(const uint8_t *low, int i) {
    return low[i / 128 * 32 + i % 32] >> i / 32 % 4 * 2 & 3;
}

static void unpack_q2_k(const BlockQ2_K *block, UnpackedBlock *out) {
    out->scale = read_half(block->scale);
    out->min = -read_half(block->min);
    out->has_min = true;
    for (int g = 0; g < 16; g++) {
        out->group_scales[g] = (int16_t)(block->groups[g] & 15);
        out->group_mins[g] = (int16_t)(block->groups[g] >> 4);
    }
    for (int i = 0; i < 256; i++) out->values[i] = (int8_t)two_bits(block->low, i);
}

static void unpack_q3_k(const BlockQ3_K *block, UnpackedBlock *out) {
    out->scale = read_half(block->scale);
    for (int g = 0; g < 16; g++) {
        int scale = (block->groups[g % 8] >> g / 8 * 4 & 15) |
                    (block->groups[8 + g % 4] >> g / 4 * 2 & 3) << 4;
        out->group_scales[g] = (int16_t)(scale - 32);
    }
    for (int i = 0; i < 256; i++)
        out->values[i] =
            (int8_t)(two_bits(block->low, i) + 4 * (block->high[i % 32] >> i / 32 & 1) - 4);
}

// Q4_K and Q5_K. Their twelve group bytes pack eight 6-bit scales and eight 6-bit minimums.
static void unpack_with_mins(const BlockQ4_K *head, const uint8_t *high, const uint8_t *low,
                             UnpackedBlock *out) {
    out->scale = read_half(head->scale);
    out->min = -read_half(head->min);
    out->has_min = true;
    const uint8_t *packed = head->groups;
    for (int g = 0; g < 8; g++) {
        int scale = g < 4 ? packed[g] & 63 : (packed[g + 4] & 15) | (packed[g - 4] >> 6) << 4;
        int min = g < 4 ? packed[g + 4] & 63 : packed[g + 4] >> 4 | (packed[g] >> 6) << 4;
        out->group_scales[2 * g] = out->group_scales[2 * g + 1] = (int16_t)scale;
        out->group_mins[2 * g] = out->group_mins[2 * g + 1] = (int16_t)min;
        int8_t *values = out->values + 32 * g;
        for (int i = 0; i < 32; i++) values[i] = (int8_t)(low[g / 2 * 32 + i] >> g % 2 * 4 & 15);
        for (int i = 0; high && i < 32; i++) values[i] += (high[i] >> g & 1) << 4;
    }
}

static void unpack_q6_k(const BlockQ6_K *block, UnpackedBlock *out) {
    out->scale = read_half(block->scale);
    for (int g = 0; g < 16; g++) out->group_scales[g] = (int16_t)block->groups[g];
    for (int g = 0; g < 8; g++) {
        const uint8_t *low = block->low + g / 4 * 64 + g % 2 * 32, *high = block->high + g / 4 * 32;
        for (int i = 0; i < 32; i++) {
            int value = (low[i] >> (g & 2) * 2 & 15) | (high[i] >> g % 4 * 2 & 3) << 4;
            out->values[32 * g + i] = (int8_t)(value - 32);
        }
    }
}

void block_unpack(WeightType type, const uint8_t *block, UnpackedBlock *out) {
    const BlockQ8_0 *q8_0 = (const void *)block;
    const BlockQ4_0 *q4_0 = (const void *)block;
    const BlockQ4_1 *q4_1 = (const void *)block;
    const BlockQ5_0 *q5_0 = (const void *)block;
    const BlockQ5_1 *q5_1 = (const void *)block;
    const BlockQ4_K *q4_k = (const void *)block;
    const BlockQ5_K *q5_k = (const void *)block;
    out->has_min = false;
    out->group_scales[0] = out->group_scales[1] = out->group_mins[0] = out->group_mins[1] = 1;
    switch (type) {
    case TYPE_Q8_0:
        out->scale = read_half(q8_0->scale);
        memcpy(out->values, q8_0->values, sizeof q8_0->values);
        break;
    case TYPE_Q4_0: unpack_32(q4_0->scale, NULL, NULL, q4_0->low, 8, out); break;
    case TYPE_Q4_1: unpack_32(q4_1->scale, q4_1->min, NULL, q4_1->low, 0, out); break;
    case TYPE_Q5_0: unpack_32(q5_0->scale, NULL, q5_0->high, q5_0->low, 16, out); break;
    case TYPE_Q5_1: unpack_32(q5_1->scale, q5_1->min, q5_1->high, q5_1->low, 0, out); break;
    case TYPE_IQ4_NL:
        out->scale = read_half(q4_0->scale);
        look_up_32(iq4_values, q4_0->low, out->values);
        break;
    case TYPE_MXFP4: unpack_mxfp4((const void *)block, out); break;
    case TYPE_Q2_K: unpack_q2_k((const void *)block, out); break;
    case TYPE_Q3_K: unpack_q3_k((const void *)block, out); break;
    case TYPE_Q4_K: unpack_with_mins(q4_k, NULL, q4_k->low, out); break;
    case TYPE_Q5_K: unpack_with_mins(q4_k, q5_k->high, q5_k->low, out); break;
    case TYPE_Q6_K: unpack_q6_k((const void *)block, out); break;
    case TYPE_IQ4_XS: unpack_iq4_xs((const void *)block, out); break;
    default: assert(!"not a quantized type");
    }
}

void weights_decode(WeightType type, const uint8_t *weights, size_t count, float *out) {
    const WeightTypeInfo *info = &weight_types[type];
    if (info->block_values == 1) {
        for (size_t i = 0; i < count; i++) out[i] = weight_as_float(type, weights, i);
        return;
    }
    UnpackedBlock block = {0};
    for (; count; count -= info->block_values, weights += info->block_bytes) {
        block_unpack(type, weights, &block);
        for (size_t i = 0; i < info->block_values; i++, out++) {
            size_t group = i / 16;
            *out = block.scale * block.group_scales[group] * block.values[i];
            if (block.has_min) *out += block.min * block.group_mins[group];
        }
    }
}

// The value of largest magnitude, with its sign. Comparing bits lets a NaN win.
static float extreme_of_32(const float *values) {
    int32_t largest = 0;
    for (int i = 0; i < 32; i++)
        largest = MAX(largest, (int32_t)(float_bits(values[i]) & INT32_MAX));
    int positive = 0;
    for (int i = 0; i < 32; i++) positive |= float_bits(values[i]) == (uint32_t)largest;
    return float_from_bits((uint32_t)largest | (uint32_t)!positive << 31);
}

float weights_encode(WeightType type, const float *weights, size_t count, uint8_t *out) {
    float largest = 0;
    for (; count; count -= 32, weights += 32, out += weight_types[type].block_bytes) {
        float extreme = extreme_of_32(weights);
        float scale = type == TYPE_Q8_0 ? fabsf(extreme) / 127 : extreme / -8;
        float inverse = fabsf(scale) > INPUT_TINY ? 1 / scale : 0;
        largest = MAX(fabsf(scale), largest);
        Half narrow = half_from_float(scale);
        memcpy(out, &narrow, sizeof narrow);
        int8_t values[32];
        for (int i = 0; i < 32; i++)
            values[i] = (int8_t)float_bits(weights[i] * inverse + ROUNDING_BIAS);
        if (type == TYPE_Q8_0)
            memcpy(out + sizeof narrow, values, sizeof values);
        else
            for (int i = 0; i < 16; i++)
                out[sizeof narrow + i] =
                    (uint8_t)(MIN(values[i], 7) + 8 + 16 * (MIN(values[i + 16], 7) + 8));
    }
    return largest;
}
