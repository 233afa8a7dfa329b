#include "text/jinja/text.h"

#include <utf8proc.h>

#include "base/utf8.h"
#include "text/jinja/unicode.h"

// Adds `size` unmarked bytes for the caller to fill, and returns their offset.
static size_t extend(Writer *out, size_t size) {
    Runtime *rt = out->rt;
    if (size > rt->text_limit - out->size) jinja_fail(rt, "it makes too much text");
    jinja_spend_bytes(rt, size);
    size_t start = out->size, end = start + size;
    if (end > out->capacity) {
        out->capacity = MAX(2 * out->capacity, end + end / 8 + 32);
        char *data = jinja_alloc(rt, out->capacity, 2), *marks = data + out->capacity;
        if (start) {
            memcpy(data, out->data, start);
            memcpy(marks, out->marks, start);
        }
        out->data = data;
        out->marks = marks;
    }
    out->size = end;
    return start;
}

void write_text(Writer *out, Text text) {
    if (!text.size) return;
    size_t start = extend(out, text.size);
    memcpy(out->data + start, text.data, text.size);
    if (text.marks) memcpy(out->marks + start, text.marks, text.size);
}

void write_plain(Writer *out, const char *text) {
    write_text(out, text_of(text));
}

void write_marked(Writer *out, Slice bytes, bool marked) {
    write_text(out, text_plain(bytes));
    if (marked && bytes.size) memset(out->marks + out->size - bytes.size, 1, bytes.size);
}

void write_character(Writer *out, int32_t code, bool marked) {
    uint8_t bytes[4];
    if (!utf8proc_codepoint_valid(code)) code = UTF8_REPLACEMENT;
    size_t size = (size_t)utf8proc_encode_char(code, bytes);
    write_marked(out, (Slice){(const char *)bytes, size}, marked);
}

void write_repeated(Writer *out, Text text, int64_t times) {
    for (; text.size && times > 0; times--) write_text(out, text);
}

int32_t text_next(Text text, size_t *offset) {
    int32_t code = (unsigned char)text.data[*offset];
    *offset += code < 0x80 ? 1 : utf8_decode(text_bytes(text_from(text, *offset)), &code);
    return code < 0 ? UTF8_REPLACEMENT : code;
}

static bool continues_character(char byte) {
    return (byte & 0xC0) == 0x80;
}

int32_t text_previous(Text text, size_t *offset) {
    size_t start = *offset - 1;
    while (start && continues_character(text.data[start])) start--;
    *offset = start;
    return text_next(text, &start);
}

int64_t text_length(Runtime *rt, Text text) {
    jinja_spend_bytes(rt, text.size);
    int64_t length = 0;
    for (size_t i = 0; i < text.size; i++) length += !continues_character(text.data[i]);
    return length;
}

size_t text_offset(Runtime *rt, Text text, int64_t index) {
    if (index > (int64_t)text.size) return TEXT_NOT_FOUND;
    size_t start = index < 0 ? text.size : 0, offset = start;
    for (; index > 0 && offset < text.size; index--) text_next(text, &offset);
    for (; index < 0 && offset > 0; index++) text_previous(text, &offset);
    jinja_spend_bytes(rt, MAX(start, offset) - MIN(start, offset));
    return index ? TEXT_NOT_FOUND : offset;
}

static size_t nearest_offset(Runtime *rt, Text text, int64_t index) {
    size_t offset = text_offset(rt, text, index);
    return offset != TEXT_NOT_FOUND ? offset : index < 0 ? 0 : text.size;
}

Text text_slice(Runtime *rt, Text text, int64_t start, int64_t stop) {
    size_t first = nearest_offset(rt, text, start), end = nearest_offset(rt, text, stop);
    return text_part(text, first, MAX(first, end));
}

size_t text_find(Runtime *rt, Text text, Text needle, Side side) {
    if (needle.size > text.size) return TEXT_NOT_FOUND;
    size_t last = text.size - needle.size, passed = 0, offset = side == SIDE_RIGHT ? last : 0;
    for (; needle.size && passed <= last; passed++) {
        offset = side == SIDE_RIGHT ? last - passed : passed;
        if (text.data[offset] != needle.data[0]) continue;
        jinja_spend(rt, 1 + needle.size / 64);
        if (memcmp(text.data + offset, needle.data, needle.size) == 0) break;
    }
    jinja_spend_bytes(rt, passed);
    return passed <= last ? offset : TEXT_NOT_FOUND;
}

static bool is_stripped(Runtime *rt, int32_t code, const Text *characters) {
    jinja_spend_bytes(rt, characters ? characters->size : 0);
    if (!characters) return unicode_is_space(code);
    for (size_t offset = 0; offset < characters->size;)
        if (text_next(*characters, &offset) == code) return true;
    return false;
}

Text text_strip(Runtime *rt, Text text, const Text *characters, Side side) {
    while (side & SIDE_LEFT && text.size) {
        size_t start = 0;
        if (!is_stripped(rt, text_next(text, &start), characters)) break;
        text = text_from(text, start);
    }
    while (side & SIDE_RIGHT && text.size) {
        size_t end = text.size;
        if (!is_stripped(rt, text_previous(text, &end), characters)) break;
        text.size = end;
    }
    return text;
}

Text text_take_line(Runtime *rt, Text *rest, bool keep_end) {
    size_t end = 0, next = 0;
    for (; next < rest->size; end = next) {
        int32_t code = text_next(*rest, &next);
        if (code == '\r' && next < rest->size && rest->data[next] == '\n') next++;
        if (unicode_ends_line(code)) break;
    }
    jinja_spend_bytes(rt, next);
    Text line = text_part(*rest, 0, keep_end ? next : end);
    *rest = text_from(*rest, next);
    return line;
}

Text text_replace(Runtime *rt, Text text, Text old, Text new, int64_t most) {
    Writer out = {.rt = rt};
    for (int64_t done = 0; done != most; done++) {
        size_t offset = text_find(rt, text, old, SIDE_LEFT);
        if (!old.size && done) offset = text_offset(rt, text, 1); // matches between characters
        if (offset == TEXT_NOT_FOUND) break;
        write_text(&out, text_part(text, 0, offset));
        write_text(&out, new);
        text = text_from(text, offset + old.size);
    }
    if (!out.size) return text;
    write_text(&out, text);
    return writer_text(&out);
}

Text text_pad(Runtime *rt, Text text, int64_t width, Text fill, Side side) {
    int64_t length = text_length(rt, text);
    if (width <= length) return text;
    int64_t room = width - length;
    int64_t left = side == SIDE_BOTH ? room / 2 + (room & width & 1) : side == SIDE_LEFT ? room : 0;
    Writer out = {.rt = rt};
    write_repeated(&out, fill, left);
    write_text(&out, text);
    write_repeated(&out, fill, room - left);
    return writer_text(&out);
}

Text text_escape_html(Runtime *rt, Text text) {
    static const char *const entities[128] = {
        ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['\''] = "&#39;", ['"'] = "&#34;"};
    Writer out = {.rt = rt};
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        bool special = byte < COUNT_OF(entities) && entities[byte];
        write_marked(&out, special ? slice_of(entities[byte]) : (Slice){text.data + i, 1},
                     text_marked_at(text, i));
    }
    return writer_text(&out);
}
