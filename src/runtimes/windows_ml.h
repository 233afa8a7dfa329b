// Windows ML's catalog, through which Windows installs and updates the makers' providers.
#pragma once

#include "os/library.h"
#include "runtimes/providers.h"

// A zeroed one is closed.
typedef struct {
    Library *library;
    void *catalog;
} WindowsMl;

// Opens the catalog if need be, and readies a provider for this process. `*path` is NULL if there
// is no catalog, or it has no such provider for this machine, or that would have to be downloaded
// and `may_download` is false. The provider must be registered before the catalog is closed.
bool windows_ml_find(WindowsMl *ml, Arena *arena, const char *home, const Provider *provider,
                     bool may_download, const char **path, Error *error);
void windows_ml_close(WindowsMl *ml);
