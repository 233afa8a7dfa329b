#include "os/library.h"

#include <dlfcn.h>

Library *library_open(const char *path, Error *error) {
    Library *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) error_set(error, ERROR_UNSUPPORTED, "cannot load %s: %s", path, dlerror());
    return library;
}

LibraryFunction *library_function(Library *library, const char *name) {
    return (LibraryFunction *)dlsym(library, name);
}
