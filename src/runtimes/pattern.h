// Finds a file in a place whose path holds a version.
#pragma once

#include "base/arena.h"
#include "base/error.h"

// Looks under `folder` for the relative path `pattern`, any component of which may end in `*`. Of
// several, it takes the highest version. `*path` is absolute, or NULL if there is no such file.
bool pattern_find(Arena *arena, const char *folder, const char *pattern, const char **path,
                  Error *error);
