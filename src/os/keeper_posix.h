// Linux has no job that ends a tree of processes with its owner. So a keeper stands between: a
// forked copy of the owner that starts the program, and outlives the owner to kill what is left.
#pragma once

#include <sys/types.h>

// `lifeline` is one end of a socket pair. When the program ends, the keeper sends its status from
// waitpid there, as an int. Then, or when the other end closes, it kills the tree and exits.
// Returns the keeper's id, or -1 with errno set.
pid_t keeper_start(const char *const *arguments, int output, int errors, int lifeline);
