#include "os/isa.h"

#include "base/buffer.h"
#include "os/environment.h"

const char *isa_name(Isa isa) {
    static const char *const names[] = {
        [ISA_AVX512] = "avx512", [ISA_AVX_VNNI] = "avx-vnni", [ISA_AVX2] = "avx2",
        [ISA_I8MM] = "i8mm",     [ISA_DOTPROD] = "dotprod",   [ISA_SCALAR] = "scalar",
    };
    return names[isa];
}

#if !defined(__x86_64__) && !defined(__aarch64__)
bool isa_runs_here(Isa isa) {
    return isa == ISA_SCALAR;
}
#endif

#if !defined(__aarch64__)
bool isa_is_slow_here(Isa isa) {
    (void)isa;
    return false;
}
#endif

// NULL takes the fastest.
static bool find(const char *wanted, Isa *isa, Error *error) {
    for (*isa = 0; *isa < ISA_COUNT; ++*isa)
        if (isa_runs_here(*isa) &&
            (wanted ? strcmp(wanted, isa_name(*isa)) == 0 : !isa_is_slow_here(*isa)))
            return true;
    Buffer names = {0};
    for (Isa other = 0; other < ISA_COUNT; other++)
        if (isa_runs_here(other)) buffer_printf(&names, " %s", isa_name(other));
    error_set(error, ERROR_INVALID,
              "BELAY_ISA is \"%s\"; unset it, or use one that this CPU has:%s", wanted,
              buffer_slice(&names).data);
    buffer_free(&names);
    return false;
}

bool isa_choose(Isa *isa, Error *error) {
    Arena arena = {0};
    const char *wanted;
    bool ok = environment_get(&arena, "BELAY_ISA", &wanted, error) && find(wanted, isa, error);
    arena_free(&arena);
    return ok;
}
