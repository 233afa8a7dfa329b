// What each system provides for program.c.
#pragma once

#include "os/program.h"

// One look at a pipe takes no more than this, so a program that never stops cannot hold us.
enum { PROGRAM_READ_BYTES = 1 << 20 };

// With `apart`, program_read gives only its output, and program_read_errors the rest.
Program *program_launch(const char *const *arguments, bool apart, Error *error);
void program_read_errors(Program *program, Buffer *out);
// Returns after about this time, or sooner if it has written something or ended.
void program_wait(Program *program, int milliseconds);
// Whether it has been seen to end, with status 0.
bool program_succeeded(const Program *program);
