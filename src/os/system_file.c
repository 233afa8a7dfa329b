#include "os/system_file.h"

#include "base/ascii.h"
#include "os/file.h"
#include "os/folder.h"

// Room for /proc/cpuinfo on a thousand cores.
enum { LARGEST_FILE = 4 << 20 };

static const char *keep(SystemFiles *files, Slice text) {
    const char *copy = arena_copy(files->arena, text);
    files->failed |= !copy;
    return copy ? copy : "";
}

const char *system_printf(SystemFiles *files, const char *format, ...) {
    Buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    files->failed |= text.failed;
    const char *result = keep(files, buffer_slice(&text));
    buffer_free(&text);
    return result;
}

const char *system_read(SystemFiles *files, const char *folder, const char *name) {
    const char *path = system_printf(files, "%s%s/%s", files->root, folder, name);
    Buffer text = {0};
    Error ignored;
    bool found = file_read(path, LARGEST_FILE, &text, &ignored);
    files->failed |= text.failed;
    const char *result = found ? keep(files, ascii_trim(buffer_slice(&text))) : "";
    buffer_free(&text);
    return result;
}

const char *system_field(SystemFiles *files, const char *text, const char *key) {
    for (Slice line; *text; text += line.size + (text[line.size] == '\n')) {
        line = (Slice){text, strcspn(text, "\n")};
        Slice name = {text, strcspn(text, "=:\n")};
        if (name.size == line.size || !slice_is(ascii_trim(name), key)) continue;
        Slice value = ascii_trim(slice_from(line, name.size + 1));
        bool is_quoted = value.size > 1 && strchr("\"'", value.data[0]) &&
                         value.data[value.size - 1] == value.data[0];
        return keep(files, is_quoted ? (Slice){value.data + 1, value.size - 2} : value);
    }
    return "";
}

const char *const *system_list(SystemFiles *files, const char *folder) {
    static const char *const none[] = {NULL};
    FolderEntries entries;
    Error error;
    if (!folder_list(files->arena, system_printf(files, "%s%s", files->root, folder), &entries,
                     &error)) {
        files->failed |= error.code == ERROR_MEMORY;
        return none;
    }
    const char **paths = ARENA_NEW(files->arena, const char *, entries.count + 1);
    files->failed |= !paths;
    for (size_t i = 0; paths && i < entries.count; i++)
        paths[i] = system_printf(files, "%s/%s", folder, entries.names[i]);
    return paths ? paths : none;
}
