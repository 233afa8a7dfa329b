#pragma once

// The physical cores that this process may run on; at least 1.
unsigned cpu_core_count(void);
// Offers this thread's core to another thread that is ready to run.
void cpu_yield(void);

// Tells the core that this is a spin loop.
static inline void cpu_relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}
