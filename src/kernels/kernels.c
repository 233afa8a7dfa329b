#include "kernels/kernels.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "os/cpu.h"

#if defined(__x86_64__)
extern const Kernels avx2_kernels;
#endif

const Kernels *kernels_at(size_t index) {
#if defined(__x86_64__)
    if (cpu_has_avx2() && index-- == 0) return &avx2_kernels;
#endif
    return index == 0 ? &scalar_kernels : NULL;
}

const Kernels *kernels_choose(Error *error) {
    const char *wanted = getenv("BELAY_ISA");
    if (!wanted || !*wanted) return kernels_at(0);
    for (size_t i = 0; kernels_at(i); i++)
        if (strcmp(kernels_at(i)->name, wanted) == 0) return kernels_at(i);
    Buffer names = {0};
    for (size_t i = 0; kernels_at(i); i++) buffer_printf(&names, " %s", kernels_at(i)->name);
    error_set(error, ERROR_INVALID,
              "BELAY_ISA is \"%s\"; unset it, or use one that this CPU has:%s", wanted,
              buffer_slice(&names).data);
    buffer_free(&names);
    return NULL;
}
