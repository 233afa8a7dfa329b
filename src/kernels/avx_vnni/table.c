// AVX-VNNI: Intel's laptops since Alder Lake. For floats it has nothing that AVX2 lacks.
#define VECTOR_BITS 256
#define DOT_BYTES_256 _mm256_dpbusd_avx_epi32
#define DOT_BYTES _mm256_dpbusd_avx_epi32
#define DOT_WORDS _mm256_dpwssd_avx_epi32

#include "kernels/x86/matmul_vnni.h"

const Kernels avx_vnni_kernels = {
    .name = "avx-vnni",
    .quantize = {[INPUT_32] = vnni_quantize_32, [INPUT_256] = vnni_quantize_256},
    .matmul = {avx2_matmul_float, matmul_quantized, matmul_quantized},
    .combine = avx2_combine,
    .softmax_tile = avx2_softmax_tile,
    .delta_rule = avx2_delta_rule,
    .rms_norm = avx2_rms_norm,
    .swiglu = avx2_swiglu,
    .narrow = avx2_narrow,
    .exponentiate = avx2_exponentiate,
    .summarize = avx2_summarize,
};
