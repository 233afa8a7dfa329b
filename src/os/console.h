// The standard streams, and the terminal behind them.
#pragma once

#include <stdio.h>

#include "base/buffer.h"
#include "base/error.h"

// Once, at start: a closed pipe or a file at its size limit then fails a write, and ends nothing.
void console_start(void);

bool console_is_terminal(FILE *stream);
// Whether the stream is a terminal that can erase a line.
bool console_can_rewrite(FILE *stream);
unsigned console_columns(FILE *stream);
// Whether a question on standard error can be seen and answered, which a background job's cannot.
bool console_can_ask(void);

// Whether standard input has something to read, or ends, within this time.
bool console_wait_for_input(int milliseconds);
// Appends all of standard input, byte for byte, refusing more than `limit` bytes.
bool console_read_input(size_t limit, Buffer *out, Error *error);
// Flushes standard output. If its reader has gone, the error is ERROR_CANCELLED.
bool console_flush(Error *error);
