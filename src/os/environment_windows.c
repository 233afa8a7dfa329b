#include "os/environment.h"

#include "os/wide_windows.h"

#include <shlobj.h>
#include <stdlib.h>

#include "os/path.h"

// The C library keeps a copy of the environment, and this call sets both.
bool environment_set(const char *name, const char *value, Error *error) {
    Arena arena = {0};
    const wchar_t *wide_name = wide_from_utf8(&arena, name);
    const wchar_t *wide_value = wide_from_utf8(&arena, value);
    bool ok = wide_name && wide_value && _wputenv_s(wide_name, wide_value) == 0;
    arena_free(&arena);
    return ok || FAIL(error, ERROR_SYSTEM, "cannot set %s", name);
}

const char *environment_default_home(Arena *arena, Error *error) {
    const char *data;
    if (!environment_known_folder(arena, FOLDER_LOCAL_DATA, &data, error)) return NULL;
    if (data) return path_format(arena, error, "%s\\Belay", data);
    error_set(error, ERROR_SYSTEM, "cannot find the folder for local application data");
    return NULL;
}

// The variable comes first, as it does for the programs whose files we look for.
bool environment_known_folder(Arena *arena, KnownFolder folder, const char **path, Error *error) {
    static const struct {
        const char *variable;
        const KNOWNFOLDERID *id;
    } folders[] = {
        [FOLDER_LOCAL_DATA] = {"LOCALAPPDATA", &FOLDERID_LocalAppData},
        [FOLDER_ROAMING_DATA] = {"APPDATA", &FOLDERID_RoamingAppData},
        [FOLDER_PROGRAM_FILES] = {"ProgramFiles", &FOLDERID_ProgramFiles},
        [FOLDER_PROGRAM_DATA] = {"ProgramData", &FOLDERID_ProgramData},
    };
    if (!environment_get(arena, folders[folder].variable, path, error)) return false;
    if (*path && path_is_absolute(*path)) return true;
    wchar_t *wide = NULL;
    bool known = SHGetKnownFolderPath(folders[folder].id, KF_FLAG_DONT_VERIFY, NULL, &wide) == S_OK;
    *path = known ? wide_to_utf8(arena, wide) : NULL;
    CoTaskMemFree(wide);
    return *path || !known || FAIL_MEMORY(error);
}
