// What the stand-in libraries share.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#define PATH_FORMAT "%ls"
#else
#define EXPORT
#define PATH_FORMAT "%s"
#endif

static inline const char *setting(const char *name, const char *fallback) {
    const char *value = getenv(name);
    return value ? value : fallback;
}

// Appends a line to the file STAND_IN_CALLS: a function's name and its arguments, between tabs.
PRINTF_LIKE(1, 2) static inline void record(const char *format, ...) {
    FILE *file = fopen(setting("STAND_IN_CALLS", ""), "ab");
    if (!file) return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    fputc('\n', file);
    fclose(file);
}
