// Other programs write JSON that jansson refuses. This rewrites it as the nearest that it takes.
#pragma once

#include "base/buffer.h"

// Appends `text`, in which half a surrogate pair becomes U+FFFD and an integer beyond 64 bits
// becomes a real. With `drop_non_finite`, Python's NaN and Infinity become null.
void json_mend(Slice text, bool drop_non_finite, Buffer *out);
