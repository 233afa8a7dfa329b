// Quantized blocks: weights as GGUF stores them, and the activations that they multiply.
#pragma once

#include "format/tensor.h"
#include "kernels/numbers.h"

// Mapped files promise no alignment, so these hold nothing but bytes. Scales are halves.
typedef struct {
    uint8_t scale[2];
    int8_t values[32];
} BlockQ8_0;
typedef struct {
    uint8_t scale[2], low[16];
} BlockQ4_0; // and IQ4_NL
typedef struct {
    uint8_t scale[2], min[2], low[16];
} BlockQ4_1;
typedef struct {
    uint8_t scale[2], high[4], low[16];
} BlockQ5_0;
typedef struct {
    uint8_t scale[2], min[2], high[4], low[16];
} BlockQ5_1;
typedef struct {
    uint8_t scale, low[16]; // the scale is a float's exponent
} BlockMXFP4;
typedef struct {
    uint8_t groups[16], low[64], scale[2], min[2];
} BlockQ2_K;
typedef struct {
    uint8_t high[32], low[64], groups[12], scale[2];
} BlockQ3_K;
typedef struct {
    uint8_t scale[2], min[2], groups[12], low[128];
} BlockQ4_K;
typedef struct {
    uint8_t scale[2], min[2], groups[12], high[32], low[128];
} BlockQ5_K;
typedef struct {
    uint8_t low[128], high[64];
    int8_t groups[16];
    uint8_t scale[2];
} BlockQ6_K;
typedef struct {
    uint8_t scale[2], groups_high[2], groups_low[4], low[128];
} BlockIQ4_XS;

// What a nibble stands for. MXFP4's are doubled, to make them whole.
static const int8_t mxfp4_values[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
static const int8_t iq4_values[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                      1,    13,   25,  38,  53,  69,  89,  113};

// A weight type takes one activation format, at every batch size.
typedef enum { INPUT_F32, INPUT_32, INPUT_256, INPUT_FORMAT_COUNT } InputFormat;

// In both, a value is scale * values[i], with values[i] within ±127. The scale is NaN if any
// activation of the block is not finite.
//
// `bias` serves kernels that multiply weights stored with an offset, in pairs: it is minus the
// offset times the sum of the values whose index has bit 1 clear ([0]) or set ([1]).
// An instruction set's products read only what its own `quantize` wrote, and those that sum in 32
// bits have a `start` in its place: minus an offset times the sum of all its values.
enum { INPUT_32_OFFSET = 8, INPUT_256_OFFSET = 32, Q4_K_OFFSET = 8, SUM_LOW_BITS = 5 };
typedef struct {
    float scale;
    float sum; // of the scaled values
    union {
        int16_t bias[2];
        int32_t start; // for an offset of 128, or on Arm of INPUT_32_OFFSET
    };
    int8_t values[32];
} Input32;
typedef struct {
    float scale;
    int16_t sums[8];       // of each 32 values
    int16_t low_starts[8]; // likewise, for Q4_K_OFFSET
    union {
        int16_t bias[16][2]; // of each 16 values
        int32_t starts[16];
        struct { // on Arm, as bytes: each sum >> SUM_LOW_BITS, then each one's bits below
            int8_t split_sums[16], split_part_sums[32];
        };
    };
    int16_t part_sums[16];  // of each 16 values
    int32_t byte_starts[8]; // of each 32 values, for an offset of 128
    int8_t values[256];
} Input256;

// A block whose largest activation is below this counts as zero, so that 127 / largest is finite.
#define INPUT_TINY 1e-30F

static inline InputFormat input_format(WeightType type) {
    uint32_t values = weight_types[type].block_values;
    return values == 1 ? INPUT_F32 : values == 32 ? INPUT_32 : INPUT_256;
}

static inline size_t input_row_bytes(InputFormat format, size_t columns) {
    return format == INPUT_32    ? columns / 32 * sizeof(Input32)
           : format == INPUT_256 ? columns / 256 * sizeof(Input256)
                                 : columns * sizeof(float);
}

// Any quantized block, in one form. Weight i is
//     scale * group_scales[i / 16] * values[i] + min * group_mins[i / 16].
typedef struct {
    float scale, min;
    bool has_min;
    int16_t group_scales[16], group_mins[16];
    int8_t values[256];
} UnpackedBlock;

void block_unpack(WeightType type, const uint8_t *block, UnpackedBlock *out);
// Turns `count` weights of any type into floats.
void weights_decode(WeightType type, const uint8_t *weights, size_t count, float *out);
// Quantizes whole blocks to Q8_0 or Q4_0, and returns the largest scale before it is narrowed.
float weights_encode(WeightType type, const float *weights, size_t count, uint8_t *out);

static inline float weight_as_float(WeightType type, const uint8_t *weights, size_t index) {
    if (type == TYPE_F32) {
        float value;
        memcpy(&value, weights + 4 * index, sizeof value);
        return value;
    }
    uint16_t bits;
    memcpy(&bits, weights + 2 * index, sizeof bits);
    return type == TYPE_F16 ? half_to_float(bits) : float_from_bits((uint32_t)bits << 16);
}
