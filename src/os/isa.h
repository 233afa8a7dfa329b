// The instruction sets that have kernels, and which of them this CPU and system can run.
#pragma once

#include "base/error.h"

// Within an architecture, the fastest comes first.
typedef enum {
    ISA_AVX512,
    ISA_AVX_VNNI,
    ISA_AVX2,
    ISA_I8MM,
    ISA_DOTPROD,
    ISA_SCALAR,
    ISA_COUNT,
} Isa;

const char *isa_name(Isa isa);
// Each architecture's file defines this.
bool isa_runs_here(Isa isa);
// Whether a later instruction set is faster on this CPU, though it runs this one.
bool isa_is_slow_here(Isa isa);
// The fastest, or the one that BELAY_ISA names.
bool isa_choose(Isa *isa, Error *error);
