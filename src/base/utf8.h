#pragma once

#include "base/buffer.h"

enum { UTF8_INVALID = -1, UTF8_UNFINISHED = -2, UTF8_REPLACEMENT = 0xFFFD };

// Reads the first character of a non-empty text and returns how many bytes it took. For bad
// input the code is UTF8_INVALID, or UTF8_UNFINISHED if more bytes could still complete it.
size_t utf8_decode(Slice text, int32_t *code);
void utf8_append(Buffer *out, int32_t code);
bool utf8_is_valid(Slice text);
// Appends `text` with U+FFFD in place of each bad sequence.
void utf8_append_repaired(Buffer *out, Slice text);
// The size of `text` without a character that is unfinished at its end.
size_t utf8_finished_size(Slice text);
// Overwrites control characters and bad bytes, so that the text is safe in a log or a terminal.
void utf8_make_one_line(char *text);
// Skips a byte order mark, which Windows editors put at the start of a file.
Slice utf8_skip_bom(Slice text);
