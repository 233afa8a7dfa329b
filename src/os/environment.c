#include "os/environment.h"

#include <uv.h>

#include "os/path.h"

bool environment_get(Arena *arena, const char *name, const char **value, Error *error) {
    char empty[1];
    size_t size = sizeof empty;
    *value = NULL;
    if (uv_os_getenv(name, empty, &size) != UV_ENOBUFS) return true;
    char *text = arena_alloc(arena, size, 1);
    if (!text) return FAIL_MEMORY(error);
    if (uv_os_getenv(name, text, &size) == 0) *value = text;
    return true;
}

const char *const *environment_get_list(Arena *arena, const char *name, Error *error) {
    const char *list;
    return environment_get(arena, name, &list, error) ? path_split_list(arena, list, error) : NULL;
}

static const char *ask_for_path(Arena *arena, int (*ask)(char *, size_t *), const char *what,
                                Error *error) {
    char path[8192];
    size_t size = sizeof path;
    int status = ask(path, &size);
    if (status < 0 || !size) {
        error_set(error, ERROR_SYSTEM, "cannot find %s: %s", what,
                  uv_strerror(status < 0 ? status : UV_ENOENT));
        return NULL;
    }
    const char *copy = arena_copy(arena, (Slice){path, size});
    if (!copy) error_out_of_memory(error);
    return copy;
}

const char *environment_user_folder(Arena *arena, Error *error) {
    return ask_for_path(arena, uv_os_homedir, "the user's home folder", error);
}

const char *environment_working_folder(Arena *arena, Error *error) {
    return ask_for_path(arena, uv_cwd, "the working folder", error);
}

const char *environment_own_program(Arena *arena, Error *error) {
    return ask_for_path(arena, uv_exepath, "Belay's own program", error);
}
