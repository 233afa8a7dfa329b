#pragma once

#include <stdint.h>

// Seconds since 1970 as the local clock shows them.
int64_t clock_local_seconds(void);
// How long the machine has been suspended since it started.
int64_t clock_slept_ms(void);
