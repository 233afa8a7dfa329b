// Building and comparing paths. Results live in the arena; NULL means that `error` is filled.
#pragma once

#include "base/arena.h"
#include "base/error.h"

const char *path_format(Arena *arena, Error *error, const char *format, ...) PRINTF_LIKE(3, 4);
bool path_is_absolute(const char *path);
// The folder that holds `path`, going by its text alone: "." for a bare name. A root is its own.
const char *path_parent(Arena *arena, const char *path, Error *error);
// Follows every link. The file must exist.
const char *path_real(Arena *arena, const char *path, Error *error);
// Like path_real, but a link in the last component stays: a model's name and its neighbours
// matter, and Hugging Face's cache links them to files that have neither.
const char *path_anchor(Arena *arena, const char *path, Error *error);
// Whether `path` is `folder` or lies in it. Both must come from path_real.
bool path_is_within(const char *path, const char *folder);
// Whether this names one ordinary file of a folder, on every system.
bool path_is_plain_name(Slice name);
// The entries of a list such as PATH that are not empty, then NULL. `list` may be NULL.
const char *const *path_split_list(Arena *arena, const char *list, Error *error);

#ifdef _WIN32
// Absolute, going by the text alone.
const char *path_full(Arena *arena, const char *path, Error *error);

typedef wchar_t NativeChar;
#else
typedef char NativeChar;
#endif

// The form that the system's own calls take, as ONNX Runtime's do: on Windows UTF-16, absolute, and
// marked if it is long.
const NativeChar *path_native(Arena *arena, const char *path, Error *error);

typedef struct {
    char text[8192];
} PathRoom;

// The form for libuv's calls. It is `path` itself, unless Windows would find that too long.
const char *path_long(const char *path, PathRoom *room);
