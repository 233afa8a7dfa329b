// What the Arm tables share. This folder's sources need only ARMv8; the quantized products are
// headers, compiled in each table's own folder.
#pragma once

#include <arm_neon.h>

#include "kernels/tuning.h"

void neon_quantize_32(const float *x, size_t count, void *blocks);
void neon_quantize_256(const float *x, size_t count, void *blocks);
void neon_matmul_float(const Matmul *task);
void neon_combine(const Combine *task);
void neon_softmax_tile(float *scores, size_t begin, size_t end, RunningSoftmax *softmax, float *out,
                       size_t width);
void neon_delta_rule(DeltaRule *task);
void neon_rms_norm(float *out, const float *x, const float *gain, size_t count, float epsilon);
void neon_swiglu(float *out, const float *gate, const float *up, size_t count);
void neon_narrow(Half *out, const float *x, size_t count);
void neon_exponentiate(float *out, const float *x, size_t count, float shift, float scale);
RowSummary neon_summarize(const float *x, size_t count);

extern const Kernels dotprod_kernels, i8mm_kernels;

#define NEON_KERNELS(table_name, quantized)                                           \
    {                                                                                 \
        .name = (table_name),                                                         \
        .quantize = {[INPUT_32] = neon_quantize_32, [INPUT_256] = neon_quantize_256}, \
        .matmul = {neon_matmul_float, quantized, quantized}, .combine = neon_combine, \
        .softmax_tile = neon_softmax_tile, .delta_rule = neon_delta_rule,             \
        .rms_norm = neon_rms_norm, .swiglu = neon_swiglu, .narrow = neon_narrow,      \
        .exponentiate = neon_exponentiate, .summarize = neon_summarize,               \
    }

// Eight floats from eight values of a float type.
INLINE float32x4x2_t load_floats(WeightType type, const uint8_t *values, size_t index) {
    if (type == TYPE_F32)
        return (float32x4x2_t){{vreinterpretq_f32_u8(vld1q_u8(values + 4 * index)),
                                vreinterpretq_f32_u8(vld1q_u8(values + 4 * index + 16))}};
    uint16x8_t bits = vreinterpretq_u16_u8(vld1q_u8(values + 2 * index));
    float16x8_t halves = vreinterpretq_f16_u16(bits);
    if (type == TYPE_F16)
        return (float32x4x2_t){{vcvt_f32_f16(vget_low_f16(halves)), vcvt_high_f32_f16(halves)}};
    uint16x8_t zero = vdupq_n_u16(0);
    __asm__("" : "+w"(zero)); // hidden, or clang turns the zips into shifts, which fewer pipes run
    uint16x8x2_t wide = vzipq_u16(zero, bits);
    return (float32x4x2_t){
        {vreinterpretq_f32_u16(wide.val[0]), vreinterpretq_f32_u16(wide.val[1])}};
}

// Eight lanes, in the order of sum_lanes.
INLINE float add_across(float32x4_t low, float32x4_t high) {
    float32x4_t four = vaddq_f32(low, high);
    return vpadds_f32(vadd_f32(vget_low_f32(four), vget_high_f32(four)));
}

// exp_float in each lane.
INLINE float32x4_t exp_lanes(float32x4_t x) {
    const float32x4_t bias = vdupq_n_f32(ROUNDING_BIAS);
    uint32x4_t vanishes = vcltq_f32(x, vdupq_n_f32(EXP_LOWEST));
    x = vminq_f32(x, vdupq_n_f32(EXP_HIGHEST)); // a NaN passes
    float32x4_t biased = vfmaq_n_f32(bias, x, EXP_LOG2E), n = vsubq_f32(biased, bias);
    float32x4_t r = vfmaq_n_f32(vfmaq_n_f32(x, n, -EXP_LN2_HIGH), n, -EXP_LN2_LOW);
    float32x4_t p = vdupq_n_f32(exp_terms[0]);
    UNROLL
    for (int i = 1; i < EXP_TERMS; i++) p = vfmaq_f32(vdupq_n_f32(exp_terms[i]), p, r);
    uint32x4_t power = (vreinterpretq_u32_f32(biased) + 127) << 23;
    float32x4_t result = vmulq_f32(p, vreinterpretq_f32_u32(power));
    return vreinterpretq_f32_u32(vbicq_u32(vreinterpretq_u32_f32(result), vanishes));
}
