// Immutable UTF-8 whose bytes carry marks, and Python's string operations on it. A result keeps
// the marks of the bytes that it was made from. Offsets count bytes, and indexes characters.
#pragma once

#include "text/jinja/runtime.h"

typedef struct {
    const char *data;  // never NULL
    const char *marks; // a byte for each byte of data, or NULL if none is marked
    size_t size;
} Text;

// Builds a Text. Bytes once written never change, so a Text taken early stays valid.
typedef struct {
    Runtime *rt;
    char *data, *marks;
    size_t size, capacity;
} Writer;

typedef enum { SIDE_LEFT = 1, SIDE_RIGHT = 2, SIDE_BOTH = 3 } Side;

#define TEXT_NOT_FOUND SIZE_MAX

static inline Text text_plain(Slice slice) {
    return (Text){slice.data ? slice.data : "", NULL, slice.size};
}

static inline Text text_of(const char *text) {
    return text_plain(slice_of(text));
}

static inline Slice text_bytes(Text text) {
    return (Slice){text.data, text.size};
}

static inline Text text_part(Text text, size_t start, size_t end) {
    return (Text){text.data + start, text.marks ? text.marks + start : NULL, end - start};
}

static inline Text text_from(Text text, size_t start) {
    return text_part(text, start, text.size);
}

static inline bool text_is(Text text, const char *other) {
    return slice_is(text_bytes(text), other);
}

static inline bool text_marked_at(Text text, size_t offset) {
    return text.marks && text.marks[offset];
}

static inline Text writer_text(const Writer *out) {
    return out->size ? (Text){out->data, out->marks, out->size} : text_of("");
}

void write_text(Writer *out, Text text);
void write_plain(Writer *out, const char *text);
void write_marked(Writer *out, Slice bytes, bool marked);
void write_character(Writer *out, int32_t code, bool marked);
void write_repeated(Writer *out, Text text, int64_t times);

// Reads the character at `*offset` and moves past it.
int32_t text_next(Text text, size_t *offset);
// Reads the character before `*offset` and moves onto it.
int32_t text_previous(Text text, size_t *offset);
int64_t text_length(Runtime *rt, Text text);
// A negative index counts from the end. One outside the text gives TEXT_NOT_FOUND.
size_t text_offset(Runtime *rt, Text text, int64_t index);
// text[start:stop]
Text text_slice(Runtime *rt, Text text, int64_t start, int64_t stop);
// The offset of the match that is nearest to `side`.
size_t text_find(Runtime *rt, Text text, Text needle, Side side);
// Strips `characters`, or white space if that is NULL.
Text text_strip(Runtime *rt, Text text, const Text *characters, Side side);
// Takes the first line off `*rest`.
Text text_take_line(Runtime *rt, Text *rest, bool keep_end);
// A negative `most` replaces every match.
Text text_replace(Runtime *rt, Text text, Text old, Text new, int64_t most);
// Pads to `width` characters, on the given side or sides.
Text text_pad(Runtime *rt, Text text, int64_t width, Text fill, Side side);
Text text_escape_html(Runtime *rt, Text text);
