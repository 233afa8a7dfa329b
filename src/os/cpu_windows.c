#include "os/cpu.h"

#include <stdbool.h>
#include <stdlib.h>
#include <windows.h>

#include "base/macros.h"

typedef SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX Record;

// Zero if the process may run anywhere. A mask can only describe one group of processors.
static KAFFINITY allowed_processors(void) {
    DWORD_PTR process, system;
    if (!GetProcessAffinityMask(GetCurrentProcess(), &process, &system)) return 0;
    return process == system ? 0 : process;
}

static const Record *after(const Record *record) {
    return (const Record *)((const char *)record + record->Size);
}

static bool overlap(const GROUP_AFFINITY *a, const GROUP_AFFINITY *b) {
    return a->Group == b->Group && a->Mask & b->Mask;
}

static bool has_third_level(const Record *record, const Record *end, const GROUP_AFFINITY *core) {
    for (; record < end; record = after(record))
        if (record->Relationship == RelationCache && record->Cache.Level == 3 &&
            overlap(&record->Cache.GroupMask, core))
            return true;
    return false;
}

Cores cpu_cores(const char *root) {
    (void)root;
    DWORD size = 0;
    GetLogicalProcessorInformationEx(RelationAll, NULL, &size);
    Record *first = malloc(size);
    if (!first || !GetLogicalProcessorInformationEx(RelationAll, first, &size)) {
        free(first);
        return (Cores){.count = 1};
    }
    const Record *end = (const Record *)((const char *)first + size);
    GROUP_AFFINITY allowed = {0};
    GetThreadGroupAffinity(GetCurrentThread(), &allowed);
    allowed.Mask = allowed_processors();
    Cores cores = {0};
    for (const Record *record = first; record < end; record = after(record)) {
        const GROUP_AFFINITY *threads = record->Processor.GroupMask;
        if (record->Relationship != RelationProcessorCore) continue;
        if (allowed.Mask && !overlap(threads, &allowed)) continue;
        cores.count++;
        cores.outlying += !has_third_level(first, end, threads);
    }
    free(first);
    if (cores.outlying == cores.count) cores.outlying = 0;
    cores.count = MAX(cores.count, 1);
    return cores;
}

void cpu_yield(void) {
    SwitchToThread();
}
