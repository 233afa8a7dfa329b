#include "protocol/load.h"

#include "base/macros.h"
#include "os/cpu.h"

enum { MOST_THREADS = 256 };

unsigned load_thread_count(const LoadOptions *options) {
    unsigned cores = cpu_threads_for(cpu_cores(""));
    unsigned usual = options->power == POWER_SAVER      ? DIVIDE_UP(cores, 4)
                     : options->power == POWER_BALANCED ? DIVIDE_UP(cores, 2)
                                                        : cores;
    return MIN(options->threads ? options->threads : usual, MOST_THREADS);
}
