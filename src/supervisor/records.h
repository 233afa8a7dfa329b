// What the supervisor keeps under BELAY_HOME. None of it is needed to serve a request, so a
// failure to read or write it is not an error.
#pragma once

#include "protocol/event.h"
#include "protocol/load.h"
#include "store/model.h"

// Changes whenever the variant's template or any of its files does.
uint64_t variant_key(const Variant *variant);

// A verdict says that a variant passed the self-check. It lapses when the machine sleeps.
typedef struct {
    const char *home;
    uint64_t variant_key;
    const LoadOptions *options;
    const char *driver; // as the load reported it, or NULL
} VerdictId;

bool verdict_holds(VerdictId id);
void verdict_save(VerdictId id, Slice measurements);
void verdict_forget(VerdictId id);
// Whether the machine has slept since clock_slept_ms gave this.
bool has_slept_since(int64_t slept_ms);

// Adds a line to the bounded fault log. `fault` is an entry of job_report's "faults".
void fault_log_add(const char *home, const char *model, const json_t *fault);
