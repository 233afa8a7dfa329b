#pragma once

#include "text/jinja/text.h"

// strftime of seconds since 1970, with no time zone, in English and alike on every system.
Text date_format(Runtime *rt, Text format, int64_t date);
