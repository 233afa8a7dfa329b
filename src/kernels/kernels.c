#include "kernels/kernels.h"

#include "os/isa.h"

extern const Kernels avx512_kernels, avx_vnni_kernels, avx2_kernels, i8mm_kernels, dotprod_kernels;

static const Kernels *const tables[ISA_COUNT] = {
#if defined(__x86_64__)
    [ISA_AVX512] = &avx512_kernels,
    [ISA_AVX_VNNI] = &avx_vnni_kernels,
    [ISA_AVX2] = &avx2_kernels,
#elif defined(__aarch64__)
    [ISA_I8MM] = &i8mm_kernels,
    [ISA_DOTPROD] = &dotprod_kernels,
#endif
    [ISA_SCALAR] = &scalar_kernels,
};

const Kernels *kernels_at(size_t index) {
    for (Isa isa = 0; isa < ISA_COUNT; isa++)
        if (isa_runs_here(isa) && index-- == 0) return tables[isa];
    return NULL;
}

const Kernels *kernels_choose(Error *error) {
    Isa isa;
    return isa_choose(&isa, error) ? tables[isa] : NULL;
}
