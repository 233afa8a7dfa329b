#include "os/path.h"

#include <wchar.h>

#include "os/wide_windows.h"

// A folder's path must leave room for a name of 8.3 characters.
enum { LONGEST_PLAIN = MAX_PATH - 13 };

static const wchar_t mark[] = L"\\\\?\\", share_mark[] = L"\\\\?\\UNC";

// The mark lifts the limit whatever the registry says, but also turns off the handling of "/", "."
// and "..", so the path is made absolute first. NULL, with the last error set, if it cannot be.
static const wchar_t *make_native(Arena *arena, const char *path) {
    const wchar_t *given = wide_from_utf8(arena, path);
    DWORD room = given ? GetFullPathNameW(given, 0, NULL, NULL) : 0;
    wchar_t *full = ARENA_NEW(arena, wchar_t, COUNT_OF(share_mark) + room);
    if (!given || !full) SetLastError(ERROR_OUTOFMEMORY);
    if (!room || !full) return NULL;
    full += COUNT_OF(share_mark);
    DWORD size = GetFullPathNameW(given, room, full, NULL);
    if (!size || size >= room) return NULL;
    if (size <= LONGEST_PLAIN) return full;
    if (full[0] != L'\\') return wmemcpy(full - wcslen(mark), mark, wcslen(mark));
    if (full[2] == L'?' || full[2] == L'.') return full;
    return wmemcpy(full + 1 - wcslen(share_mark), share_mark, wcslen(share_mark));
}

const NativeChar *path_native(Arena *arena, const char *path, Error *error) {
    const wchar_t *native = make_native(arena, path);
    if (!native) windows_fail(error, "open", path, GetLastError());
    return native;
}

const char *path_full(Arena *arena, const char *path, Error *error) {
    const wchar_t *native = path_native(arena, path, error);
    if (!native) return NULL;
    bool is_share = wcsncmp(native, share_mark, wcslen(share_mark)) == 0;
    if (wcsncmp(native, mark, wcslen(mark)) == 0) native += wcslen(is_share ? share_mark : mark);
    const char *full = wide_to_utf8(arena, native);
    if (full) return path_format(arena, error, "%s%s", is_share ? "\\" : "", full);
    error_out_of_memory(error);
    return NULL;
}

const char *path_long(const char *path, PathRoom *room) {
    Arena arena = {0};
    const wchar_t *native = make_native(&arena, path);
    if (native && wcslen(native) > LONGEST_PLAIN &&
        WideCharToMultiByte(CP_UTF8, 0, native, -1, room->text, sizeof room->text, NULL, NULL))
        path = room->text;
    arena_free(&arena);
    return path;
}
