#include "engine/onnx/cache.h"

#include <stdlib.h>
#include <string.h>

enum { AXIS_HEADS = 1, AXIS_SLOTS = 2, AXIS_HEAD_SIZE = 3 };

static size_t heads_of(const CacheTensor *tensor) {
    return (size_t)tensor->port.shape[AXIS_HEADS];
}

static size_t slot_bytes(const CacheTensor *tensor) {
    return (size_t)tensor->port.shape[AXIS_HEAD_SIZE] * element_bytes(tensor->port.type);
}

bool cache_add(Cache *cache, Port port, Graph *owner, size_t *index, Error *error) {
    for (*index = 0; *index < cache->count; ++*index) {
        const Port *known = &cache->tensors[*index].port;
        if (strcmp(known->name, port.name) != 0) continue;
        return (known->type == port.type && known->shape[AXIS_HEADS] == port.shape[AXIS_HEADS] &&
                known->shape[AXIS_HEAD_SIZE] == port.shape[AXIS_HEAD_SIZE]) ||
               FAIL(error, ERROR_DAMAGED,
                    "its %.200s differs from another stage's; download or export the model again",
                    port.name);
    }
    CacheTensor *tensors = realloc(cache->tensors, (cache->count + 1) * sizeof *tensors);
    if (!tensors) return FAIL_MEMORY(error);
    cache->tensors = tensors;
    port.shape[0] = 1;
    tensors[cache->count++] = (CacheTensor){.port = port, .owner = owner};
    return true;
}

static void release(CacheTensor *tensor) {
    if (tensor->present && tensor->present != tensor->past)
        graph_release(tensor->owner, tensor->present);
    if (tensor->past) graph_release(tensor->owner, tensor->past);
}

void cache_free(Cache *cache) {
    for (size_t i = 0; i < cache->count; i++) release(&cache->tensors[i]);
    free(cache->tensors);
}

// Moves each head's first `slots`, to where they are when a head has `to_slots`.
static void move_heads(const CacheTensor *tensor, uint8_t *to, size_t to_slots, size_t from_slots,
                       size_t slots) {
    size_t bytes = slot_bytes(tensor);
    for (size_t head = 0; slots && head < heads_of(tensor); head++)
        memmove(to + head * to_slots * bytes, tensor->past + head * from_slots * bytes,
                slots * bytes);
}

static bool resize(const Cache *cache, CacheTensor *tensor, size_t slots, Error *error) {
    CacheTensor resized = *tensor;
    size_t bytes = heads_of(tensor) * slots * slot_bytes(tensor);
    resized.slots = slots;
    resized.past = resized.present = graph_allocate(tensor->owner, bytes, error);
    if (resized.past && !cache->is_shared)
        resized.present = graph_allocate(tensor->owner, bytes, error);
    if (!resized.present) {
        release(&resized);
        return false;
    }
    move_heads(tensor, resized.past, cache->is_shared ? slots : cache->written,
               cache->is_shared ? tensor->slots : cache->written, cache->written);
    release(tensor);
    *tensor = resized;
    return true;
}

// One tensor at a time, so that there are never two whole caches.
bool cache_grow(Cache *cache, size_t capacity, Error *error) {
    cache->capacity = 0; // which makes the next run try again, if this fails half way
    for (size_t i = 0; i < cache->count; i++)
        if (!resize(cache, &cache->tensors[i], capacity, error)) {
            cache->written = 0;
            return false;
        }
    cache->capacity = capacity;
    return true;
}

static void zero_slots(const CacheTensor *tensor, size_t start, size_t end) {
    size_t bytes = slot_bytes(tensor);
    for (size_t head = 0; head < heads_of(tensor); head++)
        memset(tensor->past + (head * tensor->slots + start) * bytes, 0, (end - start) * bytes);
}

// Attention that masks a slot by multiplying with zero would keep a NaN in it, so none is left.
void cache_rewind(Cache *cache, size_t start) {
    for (size_t i = 0; start < cache->written && i < cache->count; i++) {
        const CacheTensor *tensor = &cache->tensors[i];
        if (!cache->is_shared)
            move_heads(tensor, tensor->past, start, cache->written, start);
        else if (!cache->is_opaque)
            zero_slots(tensor, start, cache->written);
        else if (!start)
            zero_slots(tensor, 0, tensor->slots);
    }
    cache->written = start;
}

void cache_advance(Cache *cache, size_t end) {
    for (size_t i = 0; !cache->is_shared && i < cache->count; i++) {
        CacheTensor *tensor = &cache->tensors[i];
        uint8_t *spare = tensor->past;
        tensor->past = tensor->present;
        tensor->present = spare;
    }
    cache->written = end;
}

static Binding bind_slots(const Cache *cache, const CacheTensor *tensor, void *data, size_t slots) {
    Binding binding = {tensor->port, data};
    binding.port.shape[AXIS_SLOTS] = (int64_t)(cache->is_shared ? cache->capacity : slots);
    return binding;
}

Binding cache_past(const Cache *cache, size_t index) {
    return bind_slots(cache, &cache->tensors[index], cache->tensors[index].past, cache->written);
}

Binding cache_present(const Cache *cache, size_t index, size_t end) {
    return bind_slots(cache, &cache->tensors[index], cache->tensors[index].present, end);
}
