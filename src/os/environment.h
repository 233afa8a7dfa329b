// What the process inherits. Values are UTF-8 and live in the arena.
#pragma once

#include "base/arena.h"
#include "base/error.h"

// `*value` is NULL if the variable is unset or empty.
bool environment_get(Arena *arena, const char *name, const char **value, Error *error);
// The entries of a variable such as PATH, as path_split_list gives them.
const char *const *environment_get_list(Arena *arena, const char *name, Error *error);
// For the libraries that are loaded and the programs that are started from now on.
bool environment_set(const char *name, const char *value, Error *error);

const char *environment_user_folder(Arena *arena, Error *error);
const char *environment_working_folder(Arena *arena, Error *error);
// The file of the program that is running.
const char *environment_own_program(Arena *arena, Error *error);
// Where Belay keeps its state unless BELAY_HOME says otherwise.
const char *environment_default_home(Arena *arena, Error *error);

typedef enum {
    FOLDER_LOCAL_DATA,    // C:\Users\NAME\AppData\Local
    FOLDER_ROAMING_DATA,  // C:\Users\NAME\AppData\Roaming
    FOLDER_PROGRAM_FILES, // C:\Program Files
    FOLDER_PROGRAM_DATA,  // C:\ProgramData
} KnownFolder;

// `*path` is NULL if this system has no such folder, as Linux has none of them.
bool environment_known_folder(Arena *arena, KnownFolder folder, const char **path, Error *error);
