// Borrowed bytes, which may hold NULs and need not end in one.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const char *data;
    size_t size;
} Slice;

// For printf's "%.*s". Text from a file can be of any length, so this shows only its start.
#define SLICE_ARGS(slice) (int)((slice).size < 200 ? (slice).size : 200), (slice).data

static inline Slice slice_of(const char *text) {
    return (Slice){text, text ? strlen(text) : 0};
}

static inline Slice slice_from(Slice slice, size_t start) {
    return start ? (Slice){slice.data + start, slice.size - start} : slice;
}

static inline bool slice_starts_with(Slice slice, Slice prefix) {
    return slice.size >= prefix.size &&
           (!prefix.size || memcmp(slice.data, prefix.data, prefix.size) == 0);
}

static inline bool slice_ends_with(Slice slice, Slice suffix) {
    return slice.size >= suffix.size &&
           slice_starts_with(slice_from(slice, slice.size - suffix.size), suffix);
}

static inline bool slice_contains(Slice slice, Slice part) {
    for (; slice.size > part.size; slice = slice_from(slice, 1))
        if (slice_starts_with(slice, part)) return true;
    return slice_starts_with(slice, part);
}

static inline bool slice_equal(Slice a, Slice b) {
    return a.size == b.size && slice_starts_with(a, b);
}

static inline bool slice_is(Slice slice, const char *text) {
    return slice_equal(slice, slice_of(text));
}
