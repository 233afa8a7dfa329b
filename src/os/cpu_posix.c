#include "os/cpu.h"

#include <sched.h>
#include <stdlib.h>

#include "os/system_file.h"

// A container sees its own group as the root.
static unsigned read_quota(SystemFiles *files) {
    char *rest;
    double allowed = strtod(system_read(files, "/sys/fs/cgroup", "cpu.max"), &rest);
    double share = allowed / strtod(rest, NULL);
    return share > 0 && share < CPU_SETSIZE ? (unsigned)MAX(share + 0.5, 1) : 0;
}

Cores cpu_cores(const char *root) {
    Arena arena = {0};
    SystemFiles files = {.arena = &arena, .root = root};
    Cores cores = {.quota = read_quota(&files)};
    cpu_set_t allowed, seen;
    CPU_ZERO(&seen);
    bool is_known = !*root && sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (is_known && !CPU_ISSET(cpu, &allowed)) continue;
        const char *folder = system_printf(&files, "/sys/devices/system/cpu/cpu%d", cpu);
        const char *siblings = system_read(&files, folder, "topology/thread_siblings_list");
        if (!*siblings && !is_known) break;
        long core = *siblings ? strtol(siblings, NULL, 10) : cpu;
        if (CPU_ISSET(core, &seen)) continue;
        CPU_SET(core, &seen);
        cores.count++;
        cores.outlying += !*system_read(&files, folder, "cache/index3/level");
    }
    arena_free(&arena);
    if (cores.outlying == cores.count) cores.outlying = 0;
    cores.count = MAX(cores.count, 1);
    return cores;
}

void cpu_yield(void) {
    sched_yield();
}
