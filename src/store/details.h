// What can be said of one variant without loading it.
#pragma once

#include <jansson.h>

// An entry of `variants`, as store.h describes it. `flm_models` is flm's list, or NULL.
// NULL without memory.
json_t *details_of(const char *location, const json_t *flm_models);
