#pragma once

#include "base/macros.h"

// Writes "belay: " and one line to standard error. Control characters become spaces.
void log_line(const char *format, ...) PRINTF_LIKE(1, 2);
