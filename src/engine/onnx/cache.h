// The one KV cache of a loaded folder. Each tensor is [1, heads, slots, head size].
#pragma once

#include "engine/onnx/backend.h"

typedef struct {
    Port port;    // of the past, with every size but the slots filled in
    Graph *owner; // whose device must reach it
    size_t slots; // that each of its buffers has room for
    uint8_t *past;
    uint8_t *present; // the same buffer, if it is shared
} CacheTensor;

typedef struct {
    CacheTensor *tensors;
    size_t count;
    bool is_shared;     // or else each run reads one buffer and writes a longer one
    bool is_opaque;     // a vendor's kernels may have their own order, so it never grows
    size_t fixed_slots; // that the graph or its provider insists on, or 0
    size_t capacity;
    size_t written; // slots that runs have filled, padding included
} Cache;

// Finds the tensor with this port's name, or adds it. `port` has its heads and head size.
bool cache_add(Cache *cache, Port port, Graph *owner, size_t *index, Error *error);
void cache_free(Cache *cache);

// Raises the capacity. What was written survives.
bool cache_grow(Cache *cache, size_t capacity, Error *error);
// Makes ready for a run that writes from slot `start` on.
void cache_rewind(Cache *cache, size_t start);
// After a run that wrote up to slot `end`.
void cache_advance(Cache *cache, size_t end);

// A tensor as a run reads it, and as it writes it up to slot `end`.
Binding cache_past(const Cache *cache, size_t index);
Binding cache_present(const Cache *cache, size_t index, size_t end);
