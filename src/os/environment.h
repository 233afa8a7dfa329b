// What the process inherits. Values are UTF-8 and live in the arena.
#pragma once

#include "base/arena.h"
#include "base/error.h"

// `*value` is NULL if the variable is unset or empty.
bool environment_get(Arena *arena, const char *name, const char **value, Error *error);
const char *environment_user_folder(Arena *arena, Error *error);
const char *environment_working_folder(Arena *arena, Error *error);
