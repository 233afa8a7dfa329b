#include "engine/onnx/ort/memory.h"

#include <stdlib.h>
#include <string.h>

#include "os/mapping.h"

typedef struct Block {
    struct Block *next;
    void *data;
    size_t size;
} Block;

bool memory_use_device(Memory *memory, const Ort *ort, const OrtSession *session, Error *error) {
    OrtMemoryInfo *kind;
    memory->ort = ort;
    if (!ORT_CALL(ort, error, CreateMemoryInfo, "Cpu", ALLOCATOR_DEVICE, 0, MEMORY_DEFAULT, &kind))
        return false;
    bool ok = ORT_CALL(ort, error, CreateAllocator, session, kind, &memory->device);
    ort->api.ReleaseMemoryInfo(kind);
    return ok;
}

void memory_close(Memory *memory) {
    while (memory->blocks) memory_release(memory, memory->blocks->data);
    if (memory->device) memory->ort->api.ReleaseAllocator(memory->device);
}

static void *take(const Memory *memory, size_t size) {
    if (!memory->device) return pages_alloc(size);
    void *data = NULL;
    Error ignored;
    if (!ORT_CALL(memory->ort, &ignored, AllocatorAlloc, memory->device, size, &data)) return NULL;
    return data ? memset(data, 0, size) : NULL;
}

void *memory_allocate(Memory *memory, size_t size, Error *error) {
    Block *block = malloc(sizeof *block);
    size = MAX(size, 1);
    void *data = block ? take(memory, size) : NULL;
    if (!data) {
        free(block);
        error_out_of_memory(error);
        return NULL;
    }
    *block = (Block){memory->blocks, data, size};
    memory->blocks = block;
    return data;
}

void memory_release(Memory *memory, void *data) {
    Block **link = &memory->blocks;
    while (*link && (*link)->data != data) link = &(*link)->next;
    Block *block = *link;
    if (!block) return;
    *link = block->next;
    Error ignored;
    if (memory->device)
        ORT_CALL(memory->ort, &ignored, AllocatorFree, memory->device, data);
    else
        pages_free(data, block->size);
    free(block);
}

bool memory_holds(const Memory *memory, const void *data) {
    if (!memory->device) return false;
    for (const Block *block = memory->blocks; block; block = block->next)
        if ((uintptr_t)data - (uintptr_t)block->data < block->size) return true;
    return false;
}
