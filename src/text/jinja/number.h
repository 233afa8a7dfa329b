// Numbers to and from text, as Python reads and prints them.
#pragma once

#include "text/jinja/text.h"

// From 0 to 35, or 36 for what is no digit in any base.
int number_digit(char character);
// Both take a sign, and underscores between digits. They return false for anything else, and the
// first also for a number beyond 64 bits.
bool number_parse_integer(Slice text, int base, int64_t *integer);
bool number_parse_float(Runtime *rt, Slice text, double *real);

void write_integer(Writer *out, int64_t integer);
// The shortest form that reads back as the same number.
void write_float(Writer *out, double real);
