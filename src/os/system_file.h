// The small text files in which a system describes itself, such as those of /proc and /sys.
#pragma once

#include "base/arena.h"
#include "base/macros.h"

// A missing or unreadable file gives "", as an unknown fact does. So does a lack of memory, which
// also sets `failed`, so that a reader checks once, at the end.
typedef struct {
    Arena *arena;     // holds every result
    const char *root; // comes before every path: "" for this machine
    bool failed;
} SystemFiles;

const char *system_printf(SystemFiles *files, const char *format, ...) PRINTF_LIKE(2, 3);
// The content of `folder`/`name`, without the space around it.
const char *system_read(SystemFiles *files, const char *folder, const char *name);
// The value of the first line `key = value` or `key: value` of a text, without any quotes.
const char *system_field(SystemFiles *files, const char *text, const char *key);
// The paths of a folder's entries, sorted and without the root, then NULL.
const char *const *system_list(SystemFiles *files, const char *folder);
