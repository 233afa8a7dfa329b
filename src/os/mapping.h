// Read-only views of files, and memory taken straight from the system.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

typedef struct {
    const uint8_t *data; // NULL for an empty file
    size_t size;
} Mapping;

bool mapping_open(Mapping *mapping, const char *path, Error *error);
void mapping_close(Mapping *mapping);
// Lets go of the resident pages within a mapped range. They are read again if touched.
void mapping_release(const void *data, size_t size);

// Zeroed and page-aligned. A page costs nothing until it is touched. NULL without memory.
void *pages_alloc(size_t size);
void pages_free(void *pages, size_t size);
// Hands back the freed memory that malloc holds on to, as it does after many small blocks.
void heap_release(void);
