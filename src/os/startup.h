#pragma once

#include <stdbool.h>

// For a program's `main`, before all else. On Windows it turns off error dialogs, takes the working
// folder and PATH out of the search for DLLs, and replaces the arguments with UTF-8 ones. Returns
// false without memory.
bool startup(int *argc, char ***argv);
