// Walks the names in "one|two|three".
#pragma once

#include "base/slice.h"

// Takes the first from `*choices`, which is NULL after the last.
static inline bool next_choice(const char **choices, Slice *choice) {
    if (!*choices) return false;
    *choice = (Slice){*choices, strcspn(*choices, "|")};
    *choices = (*choices)[choice->size] ? *choices + choice->size + 1 : NULL;
    return true;
}

static inline bool is_among(Slice name, const char *choices) {
    for (Slice choice; next_choice(&choices, &choice);)
        if (slice_equal(name, choice)) return true;
    return false;
}
