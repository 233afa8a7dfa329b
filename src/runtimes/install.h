// Installs packages under BELAY_HOME. The user's pip downloads them, so its index, proxy and
// certificates apply; Belay checks what it brings. No code from a package is run.
#pragma once

#include "base/arena.h"
#include "runtimes/packages.h"

// Where this version is, or will be.
const char *install_folder(Arena *arena, const char *home, const Package *package, Error *error);
// Replaces every version of the package, or after a failure leaves them as they were.
bool install_package(Arena *arena, const char *home, const Package *package, Error *error);
