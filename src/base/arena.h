// Many allocations with one lifetime. A zeroed Arena is empty.
#pragma once

#include "base/slice.h"

typedef struct {
    struct ArenaBlock *blocks;
    size_t total; // bytes taken from the system
} Arena;

// Zeroed and aligned for any standard type. NULL without memory, or if count * size overflows.
void *arena_alloc(Arena *arena, size_t count, size_t size);
// A copy with a NUL after it.
char *arena_copy(Arena *arena, Slice text);
void arena_free(Arena *arena);

#define ARENA_NEW(arena, type, count) ((type *)arena_alloc(arena, count, sizeof(type)))
