// The tests of test_kernels.c, on the instruction sets that this CPU may lack. CMake compiles their
// kernels once more for this program, through SIMDe.
#include "kernels/kernels.h"
#include "os/isa.h"

extern const Kernels avx512_kernels, avx_vnni_kernels;

const Kernels *kernels_at(size_t index) {
    const Kernels *const tables[] = {&avx512_kernels, &avx_vnni_kernels, &scalar_kernels, NULL};
    return tables[isa_runs_here(ISA_AVX2) ? index : index + 2];
}
