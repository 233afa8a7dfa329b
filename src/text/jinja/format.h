// Python's two kinds of format string.
#pragma once

#include "text/jinja/dict.h"

// format % values, where `values` is a tuple, a dict or one value.
Text format_percent(Runtime *rt, Text format, Value values);
// str.format
Text format_braces(Runtime *rt, Text format, const List *positional, const Dict *keywords);
