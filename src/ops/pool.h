// Threads that share out the tasks of one loop at a time.
#pragma once

#include <stddef.h>

#include "base/error.h"

typedef struct Pool Pool;

// Called on the caller's thread after each task that it finishes, so it shows that real work is
// being done. Returning false abandons the loop.
typedef struct {
    bool (*beat)(void *user);
    void *user;
    // Says that from now on a beat may take so many seconds to come, as around a driver's calls.
    void (*allow)(void *user, unsigned seconds);
} Heartbeat;

// `thread` is below the pool's size, and no two running tasks have the same one.
typedef void PoolTask(void *context, size_t index, unsigned thread);

// The caller counts as one of the threads.
Pool *pool_create(unsigned threads, Heartbeat heartbeat, Error *error);
void pool_free(Pool *pool);
unsigned pool_size(const Pool *pool);
// Runs tasks 0 to count - 1. Returns false if the heartbeat abandoned them.
bool pool_run(Pool *pool, size_t count, PoolTask *task, void *context);
