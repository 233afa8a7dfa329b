#include "os/path.h"

const NativeChar *path_native(Arena *arena, const char *path, Error *error) {
    return path_format(arena, error, "%s", path);
}

const char *path_long(const char *path, PathRoom *room) {
    (void)room;
    return path;
}
