#include "os/environment.h"

#include <errno.h>
#include <stdlib.h>

#include "os/path.h"

bool environment_set(const char *name, const char *value, Error *error) {
    return setenv(name, value, 1) == 0 ||
           FAIL(error, ERROR_SYSTEM, "cannot set %s: %s", name, strerror(errno));
}

const char *environment_default_home(Arena *arena, Error *error) {
    const char *user = environment_user_folder(arena, error);
    return user ? path_format(arena, error, "%s/.belay", user) : NULL;
}

bool environment_known_folder(Arena *arena, KnownFolder folder, const char **path, Error *error) {
    (void)arena, (void)folder, (void)error;
    *path = NULL;
    return true;
}
