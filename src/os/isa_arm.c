#include <stdint.h>

#include "os/isa.h"

typedef struct {
    bool dotprod, i8mm;
    uint64_t identity; // MIDR_EL1, or 0 if it cannot be read
} Processor;

#ifdef _WIN32
#include <windows.h>

// Windows copies the CPU's ID registers into the registry. A missing one reads as 0.
static uint64_t id_register(const wchar_t *name) {
    uint64_t value;
    DWORD size = sizeof value;
    LSTATUS status =
        RegGetValueW(HKEY_LOCAL_MACHINE, L"HARDWARE\\DESCRIPTION\\System\\CentralProcessor\\0",
                     name, RRF_RT_REG_QWORD, NULL, &value, &size);
    return status == ERROR_SUCCESS ? value : 0;
}

// Builds that predate a flag answer false, so the registers have the last word. The older flag for
// i8mm is that of SVE, which Snapdragon X lacks.
static Processor this_processor(void) {
    enum { FLAG_DOTPROD = 43, FLAG_I8MM = 66, ISAR0_DOTPROD = 44, ISAR1_I8MM = 52 };
    return (Processor){
        .dotprod = IsProcessorFeaturePresent(FLAG_DOTPROD) ||
                   (id_register(L"CP 4030") >> ISAR0_DOTPROD & 15),
        .i8mm =
            IsProcessorFeaturePresent(FLAG_I8MM) || (id_register(L"CP 4031") >> ISAR1_I8MM & 15),
        .identity = id_register(L"CP 4000"),
    };
}
#else
#include <sys/auxv.h>

static Processor this_processor(void) {
    // Bits of Linux's capability words, which older headers do not name.
    enum { READS_ID_REGISTERS = 1 << 11, DOTPROD = 1 << 20, SECOND_I8MM = 1 << 13 };
    Processor processor = {
        .dotprod = getauxval(AT_HWCAP) & DOTPROD,
        .i8mm = getauxval(AT_HWCAP2) & SECOND_I8MM,
    };
    if (getauxval(AT_HWCAP) & READS_ID_REGISTERS)
        __asm__ volatile("mrs %0, midr_el1" : "=r"(processor.identity));
    return processor;
}
#endif

bool isa_runs_here(Isa isa) {
    if (isa != ISA_DOTPROD && isa != ISA_I8MM) return isa == ISA_SCALAR;
    Processor processor = this_processor();
    return processor.dotprod && (isa == ISA_DOTPROD || processor.i8mm);
}

// The first Oryon, in Snapdragon X, takes as long over one smmla as over two sdot or more, which
// leaves i8mm with only the cost of interleaving its inputs.
bool isa_is_slow_here(Isa isa) {
    enum { QUALCOMM = 0x51, FIRST_ORYON = 0x001 };
    if (isa != ISA_I8MM) return false;
    uint64_t identity = this_processor().identity;
    return (identity >> 24 & 0xFF) == QUALCOMM && (identity >> 4 & 0xFFF) == FIRST_ORYON;
}
