// Reads lines from the terminal, with editing and history.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

typedef struct LineEditor LineEditor;

typedef enum {
    LINE_ENTERED,
    LINE_INTERRUPTED, // Ctrl-C
    LINE_END,         // Ctrl-D, or the terminal has gone
} LineResult;

// History is kept in a file that only the user can read. If it cannot be, it is not kept. On
// Windows the console keeps it instead, for as long as its window is open.
LineEditor *line_editor_open(const char *history_path, Error *error);
void line_editor_close(LineEditor *editor);

// Appends the line, in UTF-8 and without its end.
LineResult line_editor_read(LineEditor *editor, const char *prompt, Buffer *line);
