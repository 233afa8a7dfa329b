#include "os/cpu.h"

#include <stdlib.h>
#include <windows.h>

#include "base/macros.h"

enum { CLASS_COUNT = 256 };

// Zero if the process may run anywhere. A mask can only describe one group of processors.
static KAFFINITY allowed_processors(void) {
    DWORD_PTR process, system;
    if (!GetProcessAffinityMask(GetCurrentProcess(), &process, &system)) return 0;
    return process == system ? 0 : process;
}

// Counts the physical cores of each efficiency class. A higher class is a faster core.
static void count_cores(unsigned cores[CLASS_COUNT]) {
    DWORD size = 0;
    GetLogicalProcessorInformationEx(RelationProcessorCore, NULL, &size);
    char *records = malloc(size);
    if (!records ||
        !GetLogicalProcessorInformationEx(RelationProcessorCore, (void *)records, &size))
        size = 0;
    KAFFINITY allowed = allowed_processors();
    GROUP_AFFINITY own = {0};
    GetThreadGroupAffinity(GetCurrentThread(), &own);
    for (DWORD at = 0; at < size;) {
        const SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX *record = (void *)(records + at);
        const GROUP_AFFINITY *threads = record->Processor.GroupMask;
        if (!allowed || (threads->Group == own.Group && threads->Mask & allowed))
            cores[record->Processor.EfficiencyClass]++;
        at += record->Size;
    }
    free(records);
}

unsigned cpu_core_count(void) {
    unsigned cores[CLASS_COUNT] = {0}, total = 0;
    count_cores(cores);
    for (size_t i = 0; i < CLASS_COUNT; i++) total += cores[i];
    return MAX(total, 1);
}

void cpu_yield(void) {
    SwitchToThread();
}
