// AVX-VNNI: Intel's laptops since Alder Lake. For floats it has nothing that AVX2 lacks.
#define VECTOR_BITS 256
#define DOT_BYTES _mm256_dpbusd_avx_epi32
#define DOT_WORDS _mm256_dpwssd_avx_epi32

#include "kernels/x86/matmul_vnni.h"

const Kernels avx_vnni_kernels = X86_KERNELS("avx-vnni", avx2, vnni, matmul_quantized);
