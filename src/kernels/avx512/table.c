// AVX-512 with VNNI: Zen 4 and 5, and Intel's servers.
#define VECTOR_BITS 512
#define DOT_BYTES_256 _mm256_dpbusd_epi32
#define DOT_BYTES _mm512_dpbusd_epi32
#define DOT_WORDS _mm512_dpwssd_epi32

#include "kernels/x86/matmul_vnni.h"

const Kernels avx512_kernels = {
    .name = "avx512",
    .quantize = {[INPUT_32] = vnni_quantize_32, [INPUT_256] = vnni_quantize_256},
    .matmul = {avx512_matmul_float, matmul_quantized, matmul_quantized},
    .combine = avx512_combine,
    .softmax_tile = avx512_softmax_tile,
    .delta_rule = avx512_delta_rule,
    .rms_norm = avx2_rms_norm,
    .swiglu = avx512_swiglu,
    .narrow = avx2_narrow,
    .exponentiate = avx512_exponentiate,
    .summarize = avx2_summarize,
};
