#include "os/cpu.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "os/file.h"

// The lowest-numbered hardware thread of the core that `cpu` belongs to.
static long first_sibling(int cpu) {
    char path[80];
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu);
    Buffer list = {0};
    Error ignored;
    long first = file_read(path, 4096, &list, &ignored) ? strtol(list.data, NULL, 10) : cpu;
    buffer_free(&list);
    return first;
}

unsigned cpu_core_count(void) {
    cpu_set_t allowed, cores;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 1;
    CPU_ZERO(&cores);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed)) CPU_SET(first_sibling(cpu), &cores);
    return (unsigned)MAX(CPU_COUNT(&cores), 1);
}

void cpu_yield(void) {
    sched_yield();
}
