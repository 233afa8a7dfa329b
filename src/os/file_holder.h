// Files that another program holds open. Only on Windows does that stand in anyone's way.
#pragma once

#include <stdbool.h>

// Takes the libuv status of moving `from` onto `to`, or of deleting a file that is given as both.
// Returns UV_EBUSY if a holder was the cause, and otherwise the same status.
int file_explain_refusal(int status, const char *from, const char *to);
// Sleeps a little, or returns false once a holder has had long enough. `tries` starts at 0.
bool file_wait_for_holder(unsigned *tries);
