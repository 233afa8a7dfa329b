// Text that users hand to a command.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

// Appends a file's exact bytes. The path "-" is standard input.
bool input_read(const char *path, Buffer *out, Error *error);
// Turns UTF-16 with a byte order mark, which is what PowerShell's > writes, into UTF-8.
bool input_convert_utf16(Buffer *text, Error *error);
// Both of the above, and drops a UTF-8 byte order mark.
bool input_read_text(const char *path, Buffer *out, Error *error);
