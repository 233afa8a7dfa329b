// Other people's programs, such as flm and pip. No shell is involved, and no signal handler of ours
// is touched. `arguments` ends with NULL, and starts with the program's path.
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

typedef struct Program Program;

// Whether this is a file that the user may run.
bool program_can_run(const char *path);
// Looks in PATH, but never in the working folder. `name` has no ".exe". `*path` may be NULL.
bool program_find(Arena *arena, const char *name, const char **path, Error *error);

// The program has no input. It and its own children die with this process, however that ends.
Program *program_start(const char *const *arguments, Error *error);
// Appends what it has written to its output and error streams since the last call. Never blocks,
// and must be called often enough for a talkative program not to block either.
void program_read(Program *program, Buffer *out);
// Whether it has ended. If so, `how` says "was killed by SIGSEGV" or "exited with status 1".
bool program_has_ended(Program *program, char *how, size_t size);
// Kills it and its children if need be, without waiting for one that cannot die.
void program_free(Program *program);

// Runs a program to its end, and appends its output to `out`. A status other than 0 is an error
// that quotes the end of its error stream, and so is taking more than `seconds`, unless that is 0.
bool program_run(const char *const *arguments, unsigned seconds, Buffer *out, Error *error);
