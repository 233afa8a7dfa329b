// Exclusive locks between processes. The system frees a lock when its holder dies.
#pragma once

#include "base/error.h"

// A zeroed lock is not held.
typedef struct {
    bool held;
    int file;
} FileLock;

// Creates the file if need be. Without `wait`, another holder makes this fail with ERROR_BUSY.
bool lock_take(FileLock *lock, const char *path, bool wait, Error *error);
void lock_release(FileLock *lock);
