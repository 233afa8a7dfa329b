// Arithmetic that gives the same bits on every target, which libm does not promise.
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

typedef uint16_t Half;
#define HALF_MAX 65504.0F

static inline uint32_t float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

// From -126 to 127.
static inline float power_of_two(int exponent) {
    return float_from_bits((uint32_t)(exponent + 127) << 23);
}

static inline float half_to_float(Half half) {
    uint32_t sign = (uint32_t)(half & 0x8000) << 16, rest = (uint32_t)(half & 0x7FFF) << 13;
    if ((half & 0x7C00) == 0x7C00) return float_from_bits(sign | 0x7F800000 | rest);
    return float_from_bits(sign | float_bits(float_from_bits(rest) * 0x1p112F));
}

// Rounds to nearest even. Too large a value becomes infinite.
Half half_from_float(float value);

// Adding this rounds a small float to the nearest even integer, which lands in the low bits.
#define ROUNDING_BIAS 0x1.8p23F

// e^x = 2^n * p(r), where r = x - n ln 2 and p is the Taylor polynomial; good to about one ulp.
// Below EXP_LOWEST the result is 0, above EXP_HIGHEST it stops growing, and NaN stays NaN.
#define EXP_LOWEST (-87.0F)
#define EXP_HIGHEST 88.0F
#define EXP_LOG2E 0x1.715476p0F
#define EXP_LN2_HIGH 0x1.62e4p-1F
#define EXP_LN2_LOW 0x1.7f7d1cp-20F
enum { EXP_TERMS = 8 };
static const float exp_terms[EXP_TERMS] = {1 / 5040.0F, 1 / 720.0F, 1 / 120.0F, 1 / 24.0F,
                                           1 / 6.0F,    0.5F,       1,          1};
float exp_float(float x);

// For tables and sampling, not for inner loops. Each is good to a few ulps of a double.
double exp_double(double x);
double log_double(double x);                              // of a positive, finite x
void sin_cos(double angle, double *sine, double *cosine); // |angle| < 2^31

// The order in which the eight lanes of a sum are added up.
static inline float sum_lanes(const float lanes[8]) {
    return ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) +
           ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]));
}
