#include <cpuid.h>

#include "os/isa.h"

typedef struct {
    unsigned eax, ebx, ecx, edx;
} Leaf;

// A leaf that the CPU lacks reads as zeros.
static Leaf read_leaf(unsigned number, unsigned subleaf) {
    Leaf leaf = {0};
    __get_cpuid_count(number, subleaf, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
    return leaf;
}

static bool has_all(unsigned bits, unsigned wanted) {
    return (bits & wanted) == wanted;
}

// The kinds of register that the system saves when it switches threads.
static unsigned saved_registers(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

static bool has_avx2(void) {
    enum { SAVES_YMM = 0x06 };
    return has_all(read_leaf(1, 0).ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C) &&
           has_all(saved_registers(), SAVES_YMM) && has_all(read_leaf(7, 0).ebx, bit_AVX2);
}

static bool has_avx_vnni(void) {
    return has_avx2() && read_leaf(7, 0).eax >= 1 && has_all(read_leaf(7, 1).eax, bit_AVXVNNI);
}

static bool has_avx512(void) {
    enum { SAVES_ZMM = 0xE0 };
    Leaf leaf = read_leaf(7, 0);
    return has_avx2() && has_all(saved_registers(), SAVES_ZMM) &&
           has_all(leaf.ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL) &&
           has_all(leaf.ecx, bit_AVX512VNNI);
}

bool isa_runs_here(Isa isa) {
    switch (isa) {
    case ISA_AVX512: return has_avx512();
    case ISA_AVX_VNNI: return has_avx_vnni();
    case ISA_AVX2: return has_avx2();
    default: return isa == ISA_SCALAR;
    }
}
