// Kernels over plain vectors. The scalar ones take the few values at the end.
#include "kernels/neon/neon.h"

void neon_rms_norm(float *out, const float *x, const float *gain, size_t count, float epsilon) {
    float32x4_t low = vdupq_n_f32(0), high = low;
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
        float32x4_t first = vld1q_f32(x + i), second = vld1q_f32(x + i + 4);
        low = vfmaq_f32(low, first, first);
        high = vfmaq_f32(high, second, second);
    }
    float lanes[8];
    vst1q_f32(lanes, low);
    vst1q_f32(lanes + 4, high);
    for (; i < count; i++) lanes[i % 8] = fmaf(x[i], x[i], lanes[i % 8]);
    float scale = 1 / sqrtf(sum_lanes(lanes) / (float)count + epsilon);
    for (i = 0; i + 4 <= count; i += 4)
        vst1q_f32(out + i, vmulq_f32(vmulq_n_f32(vld1q_f32(x + i), scale), vld1q_f32(gain + i)));
    for (; i < count; i++) out[i] = x[i] * scale * gain[i];
}

void neon_swiglu(float *out, const float *gate, const float *up, size_t count) {
    size_t i = 0;
    for (; i + 4 <= count; i += 4) {
        float32x4_t g = vld1q_f32(gate + i);
        float32x4_t silu = vdivq_f32(g, vaddq_f32(vdupq_n_f32(1), exp_lanes(vnegq_f32(g))));
        vst1q_f32(out + i, vmulq_f32(silu, vld1q_f32(up + i)));
    }
    scalar_kernels.swiglu(out + i, gate + i, up + i, count - i);
}

void neon_narrow(Half *out, const float *x, size_t count) {
    size_t i = 0;
    for (; i + 4 <= count; i += 4)
        vst1_u16(out + i, vreinterpret_u16_f16(vcvt_f16_f32(vld1q_f32(x + i))));
    scalar_kernels.narrow(out + i, x + i, count - i);
}

void neon_exponentiate(float *out, const float *x, size_t count, float shift, float scale) {
    size_t i = 0;
    for (; i + 4 <= count; i += 4) {
        float32x4_t shifted = vsubq_f32(vld1q_f32(x + i), vdupq_n_f32(shift));
        vst1q_f32(out + i, exp_lanes(vmulq_n_f32(shifted, scale)));
    }
    scalar_kernels.exponentiate(out + i, x + i, count - i, shift, scale);
}

RowSummary neon_summarize(const float *x, size_t count) {
    size_t whole = count / 16 * 16;
    RowSummary summary = scalar_kernels.summarize(x + whole, count - whole);
    if (!summary.finite || !whole) return summary;
    // Arm's maximum and minimum keep a NaN, so the two are finite only if all values are.
    float32x4_t highest = vld1q_f32(x), lowest = highest;
    for (size_t i = 0; i < whole; i += 16) {
        float32x4_t a = vld1q_f32(x + i), b = vld1q_f32(x + i + 4);
        float32x4_t c = vld1q_f32(x + i + 8), d = vld1q_f32(x + i + 12);
        highest = vmaxq_f32(highest, vmaxq_f32(vmaxq_f32(a, b), vmaxq_f32(c, d)));
        lowest = vminq_f32(lowest, vminq_f32(vminq_f32(a, b), vminq_f32(c, d)));
    }
    float top = vmaxvq_f32(highest);
    if (!isfinite(top) || !isfinite(vminvq_f32(lowest))) return (RowSummary){.finite = false};
    if (top > summary.max) summary = (RowSummary){.finite = true, .max = top};
    uint64x2_t ties = vdupq_n_u64(0);
    for (size_t i = 0; i < whole; i += 16) {
        uint32x4_t some = vdupq_n_u32(0);
        UNROLL
        for (int j = 0; j < 16; j += 4) // true is -1
            some = vsubq_u32(some, vceqq_f32(vld1q_f32(x + i + j), vdupq_n_f32(summary.max)));
        ties = vpadalq_u32(ties, some);
    }
    summary.ties += vaddvq_u64(ties);
    return summary;
}
