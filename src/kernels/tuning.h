// What the kernels of every instruction set lean on.
#pragma once

#include "kernels/kernels.h"
#include "os/cpu.h"

// Kernels are written once, over a type or tile size that is constant at each call. Inlining and
// unrolling then turn their small arrays into registers.
#ifndef INLINE
#define INLINE static inline __attribute__((always_inline))
#endif
#define NOINLINE static __attribute__((noinline))
#ifdef __clang__ // given a number, clang 14 unrolls before inlining has made the count constant
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define UNROLL _Pragma("GCC unroll 16")
#endif
// NOLINTBEGIN(bugprone-macro-parentheses): `t` is a name to declare
#define FOR_EACH_TOKEN(t, count) \
    UNROLL                       \
    for (int t = 0; t < (count); t++)
// NOLINTEND(bugprone-macro-parentheses)

// The vector is computed by here, and no later load comes before it. Compilers otherwise regroup
// a long unrolled loop until it no longer fits the registers.
#if defined(__aarch64__)
#define SETTLE(vector) __asm__ volatile("" : "+w"(vector) : : "memory")
#elif !defined(SETTLE)
#define SETTLE(vector) __asm__ volatile("" : "+v"(vector) : : "memory")
#endif

// Hides where an index came from, so that the compiler does not keep a pointer for each use of it.
#define HIDE(index) __asm__ volatile("" : "+r"(index))

INLINE void prefetch(const void *base, size_t offset) {
    // As an integer, since the address may lie past the end of the data.
    __builtin_prefetch((const void *)((uintptr_t)base + offset)); // NOLINT(*-no-int-to-ptr)
}
