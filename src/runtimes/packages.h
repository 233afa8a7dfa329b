// The makers' own Python packages that `belay setup` takes libraries from.
#pragma once

#include "base/error.h"
#include "base/slice.h"

// The libraries in a wheel need no Python, so one wheel serves whichever Python the user has.
#define WHEEL_PYTHON "3.12"

typedef struct {
    const char *name, *version;
    const char *target;   // Belay's name for the system
    const char *platform; // the wheel's
    unsigned megabytes;
    const char *sha256; // of the wheel
} Package;

// NULL if `name` is, or if its maker publishes none for this system.
const Package *package_named(const char *name);
