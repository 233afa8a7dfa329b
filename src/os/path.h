// Building and comparing paths. Results live in the arena; NULL means that `error` is filled.
#pragma once

#include "base/arena.h"
#include "base/error.h"

const char *path_format(Arena *arena, Error *error, const char *format, ...) PRINTF_LIKE(3, 4);
bool path_is_absolute(const char *path);
// Follows every link. The file must exist.
const char *path_real(Arena *arena, const char *path, Error *error);
// Like path_real, but a link in the last component stays: a model's name and its neighbours
// matter, and Hugging Face's cache links them to files that have neither.
const char *path_anchor(Arena *arena, const char *path, Error *error);
// Whether `path` is `folder` or lies in it. Both must come from path_real.
bool path_is_within(const char *path, const char *folder);
// Whether this names one ordinary file of a folder, on every system.
bool path_is_plain_name(Slice name);
