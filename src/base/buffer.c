#include "base/buffer.h"

#include <stdio.h>
#include <stdlib.h>

char *buffer_reserve(Buffer *buffer, size_t extra) {
    if (extra > SIZE_MAX / 4 - buffer->size) buffer->failed = true;
    if (buffer->failed) return NULL;
    size_t needed = buffer->size + extra + 1;
    if (needed > buffer->capacity) {
        size_t capacity = MAX(needed, MAX(2 * buffer->capacity, 64));
        char *data = realloc(buffer->data, capacity);
        if (!data) {
            buffer->failed = true;
            return NULL;
        }
        data[buffer->size] = '\0';
        buffer->data = data;
        buffer->capacity = capacity;
    }
    return buffer->data + buffer->size;
}

void buffer_append(Buffer *buffer, const void *data, size_t size) {
    char *end = buffer_reserve(buffer, size);
    if (!end || !size) return;
    memcpy(end, data, size);
    end[size] = '\0';
    buffer->size += size;
}

void buffer_vprintf(Buffer *buffer, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int size = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (size < 0) buffer->failed = true;
    char *end = buffer_reserve(buffer, (size_t)size);
    if (end) buffer->size += (size_t)vsnprintf(end, (size_t)size + 1, format, arguments);
}

void buffer_printf(Buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

void buffer_truncate(Buffer *buffer, size_t size) {
    if (size >= buffer->size) return;
    buffer->size = size;
    buffer->data[size] = '\0';
}

void buffer_drop_front(Buffer *buffer, size_t size) {
    size = MIN(size, buffer->size);
    if (!size) return;
    memmove(buffer->data, buffer->data + size, buffer->size - size);
    buffer_truncate(buffer, buffer->size - size);
}

void buffer_free(Buffer *buffer) {
    free(buffer->data);
    *buffer = (Buffer){0};
}

char *string_printf(const char *format, ...) {
    Buffer buffer = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&buffer, format, arguments);
    va_end(arguments);
    return buffer.data;
}
