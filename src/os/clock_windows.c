#include "os/clock.h"

#include <time.h>
#include <windows.h>

int64_t clock_local_seconds(void) {
    time_t now = time(NULL);
    struct tm local;
    return localtime_s(&local, &now) == 0 ? _mkgmtime(&local) : now;
}

int64_t clock_slept_ms(void) {
    enum { TICKS_PER_MS = 10000 };
    ULONGLONG awake;
    if (!QueryUnbiasedInterruptTime(&awake)) return 0;
    return (int64_t)GetTickCount64() - (int64_t)(awake / TICKS_PER_MS);
}
