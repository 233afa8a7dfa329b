#include "runtimes/pattern.h"

#include <stdlib.h>

#include "base/ascii.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"

static size_t count_digits(const char *text) {
    return strspn(text, "0123456789");
}

// 1.10 comes before 1.9.
static int highest_first(const void *left, const void *right) {
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    for (;; a++, b++) {
        size_t a_digits = count_digits(a), b_digits = count_digits(b);
        if (a_digits && b_digits && a_digits != b_digits) return a_digits > b_digits ? -1 : 1;
        if (*a != *b || !*a) return (unsigned char)*b - (unsigned char)*a;
    }
}

static bool descend(Arena *arena, const char *folder, Slice name, const char *rest,
                    const char **path, Error *error) {
    const char *child = path_format(arena, error, "%s/%.*s", folder, (int)name.size, name.data);
    if (!child) return false;
    if (*rest) return pattern_find(arena, child, rest + 1, path, error);
    FileInfo info;
    Error ignored;
    if (!file_info(child, &info, &ignored) || info.is_folder) return true;
    return (*path = path_anchor(arena, child, error)) != NULL;
}

bool pattern_find(Arena *arena, const char *folder, const char *pattern, const char **path,
                  Error *error) {
    *path = NULL;
    Slice name = {pattern, strcspn(pattern, "/")};
    const char *rest = pattern + name.size;
    if (!ascii_ends_with(name, "*")) return descend(arena, folder, name, rest, path, error);
    name.size--;
    // A place that cannot be read is no reason not to try the next.
    FolderEntries entries;
    if (!folder_list(arena, folder, &entries, error)) return error->code != ERROR_MEMORY;
    if (entries.count) qsort(entries.names, entries.count, sizeof *entries.names, highest_first);
    for (size_t i = 0; i < entries.count && !*path; i++) {
        Slice entry = slice_of(entries.names[i]);
        if (slice_starts_with(entry, name) && !descend(arena, folder, entry, rest, path, error))
            return false;
    }
    return true;
}
