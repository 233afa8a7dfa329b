// Where ONNX Runtime and its providers are. These functions load nothing, and never look in a
// model's folder or the working folder. `*path` is absolute, or NULL if there is no such library.
// `home` is BELAY_HOME, or NULL.
#pragma once

#include "runtimes/providers.h"

// BELAY_ORT_LIBRARY, which is an error if it names no file; or else the copy beside the library
// `provider`, unless that is NULL; or else what `belay setup` or the system has.
bool search_runtime(Arena *arena, const char *home, const char *provider, const char **path,
                    Error *error);
bool search_provider(Arena *arena, const char *home, const Provider *provider, const char **path,
                     Error *error);
// The library of Windows ML's catalog, which may know of providers that search_provider does not.
bool search_catalog(Arena *arena, const char *home, const char **path, Error *error);
bool search_beside(Arena *arena, const char *library, const char *file, const char **path,
                   Error *error);

// The folder under which `belay setup` keeps a folder for each version of a package.
const char *package_folder(Arena *arena, const char *home, const char *package, Error *error);
