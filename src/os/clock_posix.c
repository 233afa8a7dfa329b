#include "os/clock.h"

#include <time.h>

int64_t clock_local_seconds(void) {
    time_t now = time(NULL);
    struct tm local;
    return now + (localtime_r(&now, &local) ? local.tm_gmtoff : 0);
}

static int64_t read_ms(clockid_t clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t clock_slept_ms(void) {
    return read_ms(CLOCK_BOOTTIME) - read_ms(CLOCK_MONOTONIC);
}
