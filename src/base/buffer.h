// Growable bytes. A zeroed Buffer is empty. A failed allocation sets `failed` and turns later
// writes into no-ops, so a writer checks once, at the end.
#pragma once

#include <stdarg.h>

#include "base/macros.h"
#include "base/slice.h"

typedef struct {
    char *data; // followed by a NUL once anything has been written
    size_t size, capacity;
    bool failed;
} Buffer;

// Makes room for `extra` more bytes and returns where they go, leaving `size` as it is.
char *buffer_reserve(Buffer *buffer, size_t extra);
void buffer_append(Buffer *buffer, const void *data, size_t size);
void buffer_printf(Buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_vprintf(Buffer *buffer, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
void buffer_truncate(Buffer *buffer, size_t size);
void buffer_drop_front(Buffer *buffer, size_t size);
void buffer_free(Buffer *buffer);

// A string for the caller to free, or NULL without memory.
char *string_printf(const char *format, ...) PRINTF_LIKE(1, 2);

static inline void buffer_append_slice(Buffer *buffer, Slice slice) {
    buffer_append(buffer, slice.data, slice.size);
}

static inline void buffer_append_text(Buffer *buffer, const char *text) {
    buffer_append_slice(buffer, slice_of(text));
}

static inline void buffer_append_byte(Buffer *buffer, char byte) {
    buffer_append(buffer, &byte, 1);
}

static inline Slice buffer_slice(const Buffer *buffer) {
    return (Slice){buffer->data ? buffer->data : "", buffer->size};
}
