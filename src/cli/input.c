#include "cli/input.h"

#include "base/log.h"
#include "base/utf8.h"
#include "os/console.h"
#include "os/file.h"

enum { LARGEST_INPUT = 256 << 20, PATIENCE_MS = 3000 };

bool input_read(const char *path, Buffer *out, Error *error) {
    if (strcmp(path, "-") != 0) return file_read(path, LARGEST_INPUT, out, error);
    if (console_is_terminal(stdin))
        log_line("type the text, and end it with Ctrl-D");
    else if (!console_wait_for_input(PATIENCE_MS))
        log_line("waiting for standard input to end");
    return console_read_input(LARGEST_INPUT, out, error);
}

static int32_t unit_at(Slice text, size_t at, bool big_endian) {
    if (at + 2 > text.size) return UTF8_REPLACEMENT;
    const unsigned char *bytes = (const unsigned char *)text.data + at;
    return bytes[!big_endian] << 8 | bytes[big_endian];
}

bool input_convert_utf16(Buffer *text, Error *error) {
    enum { HIGH = 0xD800, LOW = 0xDC00, END = 0xE000 };
    Slice bytes = buffer_slice(text);
    bool big_endian = slice_starts_with(bytes, slice_of("\xFE\xFF"));
    if (!big_endian && !slice_starts_with(bytes, slice_of("\xFF\xFE"))) return true;
    Buffer converted = {0};
    for (size_t at = 2; at < bytes.size; at += 2) {
        int32_t code = unit_at(bytes, at, big_endian), next = unit_at(bytes, at + 2, big_endian);
        if (code >= HIGH && code < LOW && next >= LOW && next < END) {
            code = 0x10000 + ((code - HIGH) << 10) + (next - LOW);
            at += 2;
        }
        utf8_append(&converted, code >= HIGH && code < END ? UTF8_REPLACEMENT : code);
    }
    buffer_free(text);
    *text = converted;
    return !text->failed || FAIL_MEMORY(error);
}

bool input_read_text(const char *path, Buffer *out, Error *error) {
    if (!input_read(path, out, error) || !input_convert_utf16(out, error)) return false;
    buffer_drop_front(out, out->size - utf8_skip_bom(buffer_slice(out)).size);
    return true;
}
