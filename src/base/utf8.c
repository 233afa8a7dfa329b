#include "base/utf8.h"

size_t utf8_decode(Slice text, int32_t *code) {
    const uint8_t *bytes = (const uint8_t *)text.data;
    uint8_t lead = bytes[0];
    if (lead < 0xC2 || lead > 0xF4) {
        *code = lead < 0x80 ? lead : UTF8_INVALID;
        return 1;
    }
    size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    // The second byte's range rules out overlong forms, surrogates and codes past U+10FFFF.
    uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    int32_t value = lead & (0x7F >> size);
    for (size_t i = 1; i < size; i++, low = 0x80, high = 0xBF) {
        if (i == text.size || bytes[i] < low || bytes[i] > high) {
            *code = i == text.size ? UTF8_UNFINISHED : UTF8_INVALID;
            return i;
        }
        value = value << 6 | (bytes[i] & 0x3F);
    }
    *code = value;
    return size;
}

void utf8_append(Buffer *out, int32_t code) {
    static const uint8_t leads[] = {0, 0xC0, 0xE0, 0xF0};
    if (code < 0 || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) code = UTF8_REPLACEMENT;
    size_t trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    uint8_t bytes[4];
    for (size_t i = trailing; i > 0; i--, code >>= 6) bytes[i] = 0x80 | (code & 0x3F);
    bytes[0] = leads[trailing] | code;
    buffer_append(out, bytes, trailing + 1);
}

static size_t valid_size(Slice text) {
    size_t at = 0;
    while (at < text.size) {
        int32_t code;
        size_t size = utf8_decode(slice_from(text, at), &code);
        if (code < 0) break;
        at += size;
    }
    return at;
}

bool utf8_is_valid(Slice text) {
    return valid_size(text) == text.size;
}

void utf8_append_repaired(Buffer *out, Slice text) {
    for (;;) {
        size_t valid = valid_size(text);
        buffer_append(out, text.data, valid);
        if (valid == text.size) return;
        int32_t code;
        text = slice_from(text, valid + utf8_decode(slice_from(text, valid), &code));
        utf8_append(out, UTF8_REPLACEMENT);
    }
}

size_t utf8_finished_size(Slice text) {
    for (size_t back = 1; back <= MIN(text.size, 3); back++) {
        int32_t code;
        utf8_decode(slice_from(text, text.size - back), &code);
        if (code == UTF8_UNFINISHED) return text.size - back;
    }
    return text.size;
}

void utf8_make_one_line(char *text) {
    for (size_t left = strlen(text), size; left; text += size, left -= size) {
        int32_t code;
        size = utf8_decode((Slice){text, left}, &code);
        if (code < 0x20 || (code >= 0x7F && code < 0xA0)) memset(text, code < 0 ? '?' : ' ', size);
    }
}

Slice utf8_skip_bom(Slice text) {
    return slice_from(text, slice_starts_with(text, slice_of("\xEF\xBB\xBF")) ? 3 : 0);
}
