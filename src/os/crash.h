// A dying worker notes where it crashed, since its parent learns only the signal or exception.
#pragma once

#include <stdint.h>

typedef struct {
    uint32_t cause;  // the signal or the exception's code; the note holds only if that ended it
    char module[64]; // the innermost file on the stack that is no part of the system's runtime
} CrashNote;

#ifdef _WIN32
// `note` is memory that the parent shares.
void crash_watch(CrashNote *note);
#else
// The note is written to this pipe.
void crash_watch(int pipe);
#endif
