#include "os/wide_windows.h"

#include <limits.h>
#include <uv.h>

#include "base/ascii.h"
#include "os/file.h"
#include "os/file_holder.h"
#include "os/path.h"

wchar_t *wide_from_utf8(Arena *arena, const char *text) {
    int count = MultiByteToWideChar(CP_UTF8, 0, text, -1, NULL, 0);
    wchar_t *wide = count > 0 ? ARENA_NEW(arena, wchar_t, (size_t)count) : NULL;
    if (wide) MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, count);
    return wide;
}

char *wide_to_utf8(Arena *arena, const wchar_t *text) {
    Buffer bytes = {0};
    wide_append(&bytes, text, wcslen(text));
    char *copy = bytes.failed ? NULL : arena_copy(arena, buffer_slice(&bytes));
    buffer_free(&bytes);
    return copy;
}

void wide_append(Buffer *out, const wchar_t *text, size_t count) {
    enum { MOST_BYTES_PER_UNIT = 3 };
    out->failed |= count > INT_MAX / MOST_BYTES_PER_UNIT;
    char *room = count ? buffer_reserve(out, count * MOST_BYTES_PER_UNIT) : NULL;
    if (!room) return;
    out->size += (size_t)WideCharToMultiByte(CP_UTF8, 0, text, (int)count, room,
                                             (int)count * MOST_BYTES_PER_UNIT, NULL, NULL);
    out->data[out->size] = '\0';
}

bool windows_fail(Error *error, const char *action, const char *path, DWORD code) {
    int status = uv_translate_sys_error((int)code);
    if (status != UV_UNKNOWN) return file_fail(error, action, path, status);
    wchar_t words[512];
    DWORD count = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS |
                                     FORMAT_MESSAGE_MAX_WIDTH_MASK,
                                 NULL, code, 0, words, COUNT_OF(words), NULL);
    Buffer text = {0};
    wide_append(&text, words, count);
    error_set(error, ERROR_SYSTEM, "%s: cannot %s: Windows error %lu%s%.*s", path, action, code,
              text.size ? ": " : "", SLICE_ARGS(ascii_trim(buffer_slice(&text))));
    buffer_free(&text);
    return false;
}

HANDLE windows_open(const char *path, DWORD access, DWORD disposition, Error *error) {
    Arena arena = {0};
    const wchar_t *native = path_native(&arena, path, error);
    HANDLE file = INVALID_HANDLE_VALUE;
    for (unsigned tries = 0; native;) {
        file = CreateFileW(native, access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                           NULL, disposition, FILE_ATTRIBUTE_NORMAL, NULL);
        if (file != INVALID_HANDLE_VALUE) break;
        DWORD code = GetLastError();
        if (code == ERROR_SHARING_VIOLATION && file_wait_for_holder(&tries)) continue;
        windows_fail(error, "open", path, code);
        break;
    }
    arena_free(&arena);
    return file == INVALID_HANDLE_VALUE ? NULL : file;
}

const char *windows_registry_text(Arena *arena, HKEY key, const wchar_t *subkey,
                                  const wchar_t *name) {
    wchar_t value[256];
    DWORD size = sizeof value;
    if (RegGetValueW(key, subkey, name, RRF_RT_REG_SZ, NULL, value, &size)) return "";
    const char *text = wide_to_utf8(arena, value);
    if (text) text = arena_copy(arena, ascii_trim(slice_of(text)));
    return text ? text : "";
}
