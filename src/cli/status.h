// Says on standard error what a long wait is for: on a terminal in one line that rewrites itself,
// and otherwise in a plain line every few seconds.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

typedef struct {
    bool rewrites;
    bool shown;      // the line is on the screen
    bool mid_reply;  // the cursor stands after a reply's text, which must not be erased
    uint64_t due_ns; // nothing is shown before this
} Status;

Status status_new(void);
// Whether status_show would show anything now.
bool status_is_due(const Status *status);
void status_show(Status *status, const char *format, ...) PRINTF_LIKE(2, 3);
// Erases the line, and keeps quiet for a while. Call it before other output.
void status_rest(Status *status);
// A line that stays.
void status_notice(Status *status, const char *format, ...) PRINTF_LIKE(2, 3);
