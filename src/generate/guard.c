#include "generate/guard.h"

#include <stdlib.h>

enum { SHORTEST_CYCLE = 192, FEWEST_TURNS = 3, LONGEST_PERIOD = 512 };

bool guard_init(Guard *guard, const Kernels *kernels, size_t vocabulary) {
    *guard = (Guard){kernels, vocabulary, malloc(vocabulary * sizeof(float)), NO_TOKEN};
    return guard->previous;
}

void guard_free(Guard *guard) {
    free(guard->previous);
}

void guard_forget(Guard *guard) {
    guard->previous_fed = NO_TOKEN;
}

FaultKind guard_check(Guard *guard, const float *logits, Token fed, Error *error) {
    size_t bytes = guard->vocabulary * sizeof *logits;
    RowSummary row = guard->kernels->summarize(logits, guard->vocabulary);
    if (!row.finite) {
        error_set(error, ERROR_FAULT, "the logits are not finite (NaN or infinity)");
        return FAULT_NOT_FINITE;
    }
    if (row.ties > 1 && 2 * row.ties >= guard->vocabulary) {
        error_set(error, ERROR_FAULT, "the logits are flat: %zu of %zu tie for the maximum",
                  row.ties, guard->vocabulary);
        return FAULT_FLAT;
    }
    if (guard->previous_fed != NO_TOKEN && fed != guard->previous_fed &&
        memcmp((const void *)logits, (const void *)guard->previous, bytes) == 0) {
        error_set(error, ERROR_FAULT, "the logits are stale: a different token gave the same bits");
        return FAULT_STALE;
    }
    memcpy(guard->previous, logits, bytes);
    guard->previous_fed = fed;
    return FAULT_NONE;
}

bool ends_in_cycle(const Token *tokens, size_t count) {
    for (size_t period = 1; period <= LONGEST_PERIOD; period++) {
        size_t span = MAX(SHORTEST_CYCLE, FEWEST_TURNS * period);
        if (span > count) break;
        const Token *start = tokens + count - span;
        if (memcmp(start, start + period, (span - period) * sizeof *start) == 0) return true;
    }
    return false;
}
