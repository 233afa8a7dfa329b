// A variant proves itself without a reference: a working model finds the copy of a passage very
// likely, knows how stock phrases end, and says the same by its prefill and one-token paths.
#pragma once

#include "generate/runtime.h"

// Appends the measurements to `report` as JSON, if that is not NULL. Leaves the prefix cache alone.
bool self_check(Runtime *runtime, Buffer *report, Error *error);
