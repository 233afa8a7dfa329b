#include "protocol/event.h"

const char *phase_name(Phase phase) {
    static const char *const names[PHASE_COUNT] = {"load", "self-check", "prefill", "decode"};
    return names[phase];
}

const char *fault_name(FaultKind fault) {
    static const char *const names[FAULT_KIND_COUNT] = {
        "none", "crash", "stall", "load", "self_check", "not_finite", "flat", "stale", "junk",
    };
    return names[fault];
}
