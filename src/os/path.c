#include "os/path.h"

#include "base/ascii.h"
#include "base/utf8.h"
#include "os/file.h"
#include "os/file_system.h"
#include "os/system.h"

static bool is_separator(char c) {
#ifdef _WIN32
    if (c == '\\') return true;
#endif
    return c == '/';
}

const char *path_format(Arena *arena, Error *error, const char *format, ...) {
    Buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    const char *path = text.failed ? NULL : arena_copy(arena, buffer_slice(&text));
    buffer_free(&text);
    if (!path) error_out_of_memory(error);
    return path;
}

bool path_is_absolute(const char *path) {
#ifdef _WIN32
    if (path[0] && path[1] == ':') return is_separator(path[2]);
#endif
    return is_separator(path[0]);
}

const char *path_parent(Arena *arena, const char *path, Error *error) {
    size_t root = !path_is_absolute(path) ? 0 : is_separator(path[0]) ? 1 : strlen("C:/");
    size_t end = strlen(path);
    while (end > root && is_separator(path[end - 1])) end--;
    while (end > root && !is_separator(path[end - 1])) end--;
    while (end > root && is_separator(path[end - 1])) end--;
    return end ? path_format(arena, error, "%.*s", (int)end, path) : ".";
}

const char *path_real(Arena *arena, const char *path, Error *error) {
    uv_fs_t fs;
    int status = file_system_ask(FILE_REALPATH, path, &fs);
    const char *real = status < 0 ? NULL : path_format(arena, error, "%s", (const char *)fs.ptr);
    uv_fs_req_cleanup(&fs);
#ifdef _WIN32
    // Some volumes, such as RAM disks and mounted archives, cannot tell a file's final name.
    if (status < 0 && status != UV_ENOMEM && file_exists(path))
        return path_full(arena, path, error);
#endif
    if (status < 0) file_fail(error, "open", path, status);
    return real;
}

const char *path_anchor(Arena *arena, const char *path, Error *error) {
    FileInfo info;
    if (!file_info(path, &info, error)) return NULL;
    size_t end = strlen(path);
    while (end && is_separator(path[end - 1])) end--;
    size_t start = end;
    while (start && !is_separator(path[start - 1])) start--;
    Slice name = {path + start, end - start};
    if (!name.size || slice_is(name, ".") || slice_is(name, ".."))
        return path_real(arena, path, error);
    const char *folder = path_format(arena, error, "%.*s.", (int)start, path);
    if (folder) folder = path_real(arena, folder, error);
    if (!folder) return NULL;
    const char *separator = is_separator(folder[strlen(folder) - 1]) ? "" : PATH_SEPARATOR;
    return path_format(arena, error, "%s%s%.*s", folder, separator, (int)name.size, name.data);
}

bool path_is_within(const char *path, const char *folder) {
    size_t size = strlen(folder);
    return strncmp(path, folder, size) == 0 && (!path[size] || is_separator(path[size]));
}

// Windows reads these as devices, whatever extension follows.
static bool is_device(Slice name) {
    static const char *const devices[] = {"con", "prn", "aux", "nul", "conin$", "conout$"};
    const char *dot = memchr(name.data, '.', name.size);
    Slice stem = ascii_trim((Slice){name.data, dot ? (size_t)(dot - name.data) : name.size});
    for (size_t i = 0; i < COUNT_OF(devices); i++)
        if (ascii_same(stem, devices[i])) return true;
    return stem.size == 4 && ascii_is_digit(stem.data[3]) &&
           (ascii_starts_with(stem, "com") || ascii_starts_with(stem, "lpt"));
}

bool path_is_plain_name(Slice name) {
    enum { LONGEST = 240 }; // leaves room for a suffix
    if (!name.size || name.size > LONGEST || !utf8_is_valid(name)) return false;
    for (size_t i = 0; i < name.size; i++)
        if ((unsigned char)name.data[i] < ' ' || strchr("/\\:*?\"<>|\x7f", name.data[i]))
            return false;
    char last = name.data[name.size - 1];
    return last != '.' && last != ' ' && !is_device(name);
}

// Windows lets quotes hide a separator, and they are no part of the name.
static const char *take_entry(const char *list, char *entry) {
    for (bool quoted = false; *list && (quoted || *list != *PATH_LIST_SEPARATOR); list++) {
        if (*list == '"' && is_separator('\\'))
            quoted = !quoted;
        else
            *entry++ = *list;
    }
    *entry = '\0';
    return *list ? list + 1 : list;
}

const char *const *path_split_list(Arena *arena, const char *list, Error *error) {
    size_t size = slice_of(list).size;
    const char **entries = ARENA_NEW(arena, const char *, size / 2 + 2);
    char *text = ARENA_NEW(arena, char, size + 1);
    if (!entries || !text) {
        error_out_of_memory(error);
        return NULL;
    }
    for (size_t count = 0; list && *list;) {
        list = take_entry(list, text);
        if (!*text) continue;
        entries[count++] = text;
        text += strlen(text) + 1;
    }
    return entries;
}
