// What the kernels of every instruction set lean on.
#pragma once

#include "kernels/kernels.h"

// Kernels are written once, over a type or tile size that is constant at each call. Inlining and
// unrolling then turn their small arrays into registers.
#ifndef INLINE
#define INLINE static inline __attribute__((always_inline))
#endif
#define UNROLL _Pragma("GCC unroll 16")

enum { CACHE_LINE = 64 };

INLINE void prefetch(const void *base, size_t offset) {
    // As an integer, since the address may lie past the end of the data.
    __builtin_prefetch((const void *)((uintptr_t)base + offset)); // NOLINT(*-no-int-to-ptr)
}
