// Shared libraries, loaded at run time. One stays loaded until the process ends.
#pragma once

#include "base/error.h"

typedef struct Library Library;

// `path` is absolute, or the bare name of one of the system's own libraries. What it needs in turn
// is looked for beside it and in the system's folders, never in the working folder.
Library *library_open(const char *path, Error *error);

typedef void LibraryFunction(void);
// NULL if the library exports no such function.
LibraryFunction *library_function(Library *library, const char *name);
