#include "format/json_mend.h"

#include <errno.h>
#include <stdlib.h>

#include "base/ascii.h"

enum { ESCAPE_SIZE = sizeof "\\uD800" - 1 };

// Whether `text` starts with the escape of a surrogate whose second digit is among `digits`.
static bool starts_with_surrogate(Slice text, const char *digits) {
    return text.size >= ESCAPE_SIZE && ascii_starts_with(text, "\\ud") && text.data[3] &&
           strchr(digits, ascii_lower(text.data[3]));
}

// JavaScript clients that cut a string inside an emoji send half of its pair. Returns the size
// read.
static size_t copy_string(Slice text, Buffer *out) {
    size_t start = out->size, end = 1;
    while (end < text.size && text.data[end] != '"') end += text.data[end] == '\\' ? 2 : 1;
    text.size = MIN(end + 1, text.size);
    buffer_append_slice(out, text);
    for (size_t i = 0; !out->failed && i < text.size; i++) {
        if (text.data[i] != '\\') continue;
        Slice rest = slice_from(text, i++);
        if (starts_with_surrogate(rest, "89ab") &&
            starts_with_surrogate(slice_from(rest, ESCAPE_SIZE), "cdef"))
            i += ESCAPE_SIZE;
        else if (starts_with_surrogate(rest, "89abcdef"))
            memcpy(out->data + start + i + 1, (char[]){'F', 'F', 'F', 'D'}, 4);
    }
    return text.size;
}

static bool is_in_word(char c) {
    return ascii_is_alphanumeric(c) || c == '-' || c == '+' || c == '.';
}

// A number or a constant. transformers spells "no limit" as an integer of 31 digits.
static size_t copy_word(Slice text, bool drop_non_finite, Buffer *out) {
    Slice word = {text.data, 1};
    while (word.size < text.size && is_in_word(text.data[word.size])) word.size++;
    bool non_finite =
        slice_is(word, "NaN") || slice_is(word, "Infinity") || slice_is(word, "-Infinity");
    size_t start = out->size;
    buffer_append_slice(out, non_finite && drop_non_finite ? slice_of("null") : word);
    if (out->failed) return word.size;
    char *end;
    errno = 0;
    (void)strtoll(out->data + start, &end, 10);
    if (errno == ERANGE && !*end) buffer_append_text(out, ".0");
    return word.size;
}

void json_mend(Slice text, bool drop_non_finite, Buffer *out) {
    for (size_t size; text.size; text = slice_from(text, size)) {
        size = 1;
        if (text.data[0] == '"')
            size = copy_string(text, out);
        else if (is_in_word(text.data[0]))
            size = copy_word(text, drop_non_finite, out);
        else
            buffer_append_byte(out, text.data[0]);
    }
}
