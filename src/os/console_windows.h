// The console's own line input, with the editing keys and history that every Windows prompt has.
#pragma once

#include "os/line_editor.h"

// Appends a line in UTF-8, without its end. Ctrl-D or Ctrl-Z on an empty line is LINE_END.
LineResult console_read_line(Buffer *line);
