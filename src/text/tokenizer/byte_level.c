#include "text/tokenizer/byte_level.h"

#include "base/utf8.h"

// Printable Latin-1 spells itself. The other bytes, in three ranges, take the codes from U+0100.
enum { DELETE = 0x7F, NO_BREAK_SPACE = 0xA0, SOFT_HYPHEN = 0xAD };
enum { CODE_OF_NUL = 0x100, CODE_OF_DELETE = 0x121, CODE_OF_SOFT_HYPHEN = 0x143 };

static int32_t code_of(uint8_t byte) {
    if (byte <= ' ') return CODE_OF_NUL + byte;
    if (byte >= DELETE && byte <= NO_BREAK_SPACE) return CODE_OF_DELETE + byte - DELETE;
    return byte == SOFT_HYPHEN ? CODE_OF_SOFT_HYPHEN : byte;
}

static uint8_t byte_of(int32_t code) {
    if (code < CODE_OF_NUL) return code;
    if (code < CODE_OF_DELETE) return code - CODE_OF_NUL;
    return code < CODE_OF_SOFT_HYPHEN ? DELETE + code - CODE_OF_DELETE : SOFT_HYPHEN;
}

void byte_level_append(Buffer *out, Slice bytes) {
    for (size_t i = 0; i < bytes.size; i++) utf8_append(out, code_of((uint8_t)bytes.data[i]));
}

size_t byte_level_decode(Slice spelling, char *bytes) {
    size_t size = 0;
    for (size_t at = 0; at < spelling.size;) {
        int32_t code = (uint8_t)spelling.data[at];
        at += code < 0x80 ? 1 : utf8_decode(slice_from(spelling, at), &code);
        if (code_of(byte_of(code)) != code) {
            memcpy(bytes, spelling.data, spelling.size);
            return spelling.size;
        }
        bytes[size++] = (char)byte_of(code);
    }
    return size;
}
