// The memory that a graph's device can reach.
#pragma once

#include <stdbool.h>

#include "engine/onnx/ort/ort.h"

// A zeroed one hands out ordinary memory.
typedef struct {
    const Ort *ort;
    OrtAllocator *device;
    struct Block *blocks;
} Memory;

// For a provider that replaces its session's CPU allocator with one for pages that its device maps.
bool memory_use_device(Memory *memory, const Ort *ort, const OrtSession *session, Error *error);
// Releases what is left. The session must still exist.
void memory_close(Memory *memory);

// Zeroed.
void *memory_allocate(Memory *memory, size_t size, Error *error);
// `data` may be NULL.
void memory_release(Memory *memory, void *data);
// Whether this is the device's memory, and was handed out here.
bool memory_holds(const Memory *memory, const void *data);
