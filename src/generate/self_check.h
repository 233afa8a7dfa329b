// A variant proves itself without a reference: made to repeat a passage, a working model finds the
// copy very likely, and its prefill and one-token paths agree.
#pragma once

#include "generate/runtime.h"

// Appends the measurements to `report` as JSON, if that is not NULL. Leaves the prefix cache alone.
bool self_check(Runtime *runtime, Buffer *report, Error *error);
