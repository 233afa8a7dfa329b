// AVX-512 with VNNI: Zen 4 and 5, and Intel's servers.
#define VECTOR_BITS 512
#define WIDE_STREAMS
#define DOT_BYTES _mm512_dpbusd_epi32
#define DOT_WORDS _mm512_dpwssd_epi32

#include "kernels/x86/matmul_vnni.h"

const Kernels avx512_kernels = X86_KERNELS("avx512", avx512, vnni, matmul_quantized);
