#include "os/library.h"

#include "os/wide_windows.h"

#include "os/file.h"
#include "os/path.h"
#include "os/system.h"

// Windows gives one code for a missing library and for one that lacks another.
static void explain(const char *path, bool exists, DWORD code, Error *error) {
    const char *cause = NULL;
    if (code == ERROR_MOD_NOT_FOUND && !exists)
        cause = "no such file";
    else if (code == ERROR_MOD_NOT_FOUND)
        cause = "a DLL that it needs is missing; put that beside it, or install Microsoft's "
                "Visual C++ Redistributable";
    else if (code == ERROR_BAD_EXE_FORMAT)
        cause = "it is damaged, or is no DLL for " SYSTEM_ARCHITECTURE;
    else if (code == ERROR_PROC_NOT_FOUND)
        cause = "a DLL that it needs is too old; update its driver or package";
    if (cause)
        error_set(error, ERROR_UNSUPPORTED, "cannot load %s: %s", path, cause);
    else
        windows_fail(error, "load", path, code);
    error->code = ERROR_UNSUPPORTED;
}

static HMODULE load_from_folder(Arena *arena, const char *path, Error *error) {
    const char *parent = path_parent(arena, path, error);
    const wchar_t *folder = parent ? path_native(arena, parent, error) : NULL;
    const wchar_t *file = folder ? path_native(arena, path, error) : NULL;
    if (!file) return NULL;
    // The folder stays on the search path, since a provider loads more by bare name as it works.
    DLL_DIRECTORY_COOKIE added = AddDllDirectory(folder);
    HMODULE module = LoadLibraryExW(
        file, NULL, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    if (module) return module;
    DWORD code = GetLastError();
    if (added) RemoveDllDirectory(added);
    explain(path, file_exists(path), code, error);
    return NULL;
}

static HMODULE load_from_system(Arena *arena, const char *name, Error *error) {
    const wchar_t *wide = wide_from_utf8(arena, name);
    HMODULE module = wide ? LoadLibraryExW(wide, NULL, LOAD_LIBRARY_SEARCH_SYSTEM32) : NULL;
    if (!module) explain(name, false, wide ? GetLastError() : ERROR_OUTOFMEMORY, error);
    return module;
}

Library *library_open(const char *path, Error *error) {
    Arena arena = {0};
    HMODULE module = path_name(path) == path ? load_from_system(&arena, path, error)
                                             : load_from_folder(&arena, path, error);
    arena_free(&arena);
    return (Library *)module;
}

LibraryFunction *library_function(Library *library, const char *name) {
    return (LibraryFunction *)GetProcAddress((HMODULE)library, name);
}
