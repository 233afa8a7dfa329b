#pragma once

#include <stdint.h>

// Seconds since 1970 as the local clock shows them.
int64_t clock_local_seconds(void);
// How long the machine has been suspended since it started.
int64_t clock_slept_ms(void);

typedef struct {
    char text[32];
} ClockText;

// Seconds since 1970 as "2025-01-31T23:59:59", in UTC. Years outside 1970 to 9999 are clamped.
ClockText clock_utc_text(int64_t seconds);
