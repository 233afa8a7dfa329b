#include "kernels/numbers.h"

#define LN2_HIGH 0x1.62e42feep-1
#define LN2_LOW 0x1.a39ef35793c76p-33
// The first two parts are short, so their products are exact without a library's fma.
#define HALF_PI_HIGH 0x1.921fb5p0
#define HALF_PI_MIDDLE 0x1.110b46p-26
#define HALF_PI_LOW 0x1.1a62633145c07p-54

Half half_from_float(float value) {
    uint32_t sign = float_bits(value) >> 16 & 0x8000, size = float_bits(value) & 0x7FFFFFFF;
    if (size > 0x7F800000) return sign | 0x7E00;
    if (size >= float_bits(65520.0F)) return sign | 0x7C00;
    if (size < float_bits(0x1p-14F)) // subnormal: the addition rounds at the right bit
        return sign | (float_bits(fabsf(value) + 0.5F) - float_bits(0.5F));
    return sign | (size - (112U << 23) + 0xFFF + (size >> 13 & 1)) >> 13;
}

float exp_float(float x) {
    if (x < EXP_LOWEST) return 0;
    if (x > EXP_HIGHEST) x = EXP_HIGHEST;
    float biased = fmaf(x, EXP_LOG2E, ROUNDING_BIAS), n = biased - ROUNDING_BIAS;
    float r = fmaf(n, -EXP_LN2_LOW, fmaf(n, -EXP_LN2_HIGH, x));
    float p = exp_terms[0];
    for (int i = 1; i < EXP_TERMS; i++) p = fmaf(p, r, exp_terms[i]);
    return p * float_from_bits((float_bits(biased) + 127) << 23);
}

double exp_double(double x) {
    if (!(fabs(x) < 700)) return x < 0 ? 0 : x * INFINITY;
    double n = rint(x / LN2_HIGH), r = x - n * LN2_HIGH - n * LN2_LOW, sum = 1;
    for (int k = 16; k > 0; k--) sum = 1 + sum * r / k;
    return ldexp(sum, (int)n);
}

double log_double(double x) {
    int exponent;
    double mantissa = frexp(x, &exponent);
    if (mantissa < 0.7) {
        mantissa *= 2;
        exponent--;
    }
    double z = (mantissa - 1) / (mantissa + 1), sum = 0; // log m = 2 atanh z
    for (int k = 25; k > 0; k -= 2) sum = 1.0 / k + sum * z * z;
    return exponent * LN2_HIGH + (2 * z * sum + exponent * LN2_LOW);
}

void sin_cos(double angle, double *sine, double *cosine) {
    double quarters = rint(angle / (HALF_PI_HIGH + HALF_PI_MIDDLE)), s = 1, c = 1;
    double r = angle - quarters * HALF_PI_HIGH - quarters * HALF_PI_MIDDLE - quarters * HALF_PI_LOW;
    for (int k = 16; k > 0; k -= 2) {
        s = 1 - s * (r * r * (1.0 / (k * (k + 1))));
        c = 1 - c * (r * r * (1.0 / (k * (k - 1))));
    }
    s *= r;
    const double turns[] = {s, c, -s, -c, s};
    *sine = turns[(int64_t)quarters & 3];
    *cosine = turns[((int64_t)quarters & 3) + 1];
}
