#include "os/file_holder.h"

#include <uv.h>

#include "os/path.h"

// Virus scanners and the search indexer open each new file for a moment. This makes 2 seconds.
enum { HOLDER_TRIES = 20, HOLDER_STEP_MS = 10 };

static bool may_delete(const char *path, DWORD forbidding_attributes) {
    Arena arena = {0};
    Error ignored;
    const wchar_t *native = path_native(&arena, path, &ignored);
    DWORD attributes = native ? GetFileAttributesW(native) : forbidding_attributes;
    bool may =
        native && (attributes == INVALID_FILE_ATTRIBUTES || !(attributes & forbidding_attributes));
    if (may) {
        HANDLE file =
            CreateFileW(native, DELETE, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                        NULL, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
        may = file != INVALID_HANDLE_VALUE || GetLastError() != ERROR_ACCESS_DENIED;
        if (file != INVALID_HANDLE_VALUE) CloseHandle(file);
    }
    arena_free(&arena);
    return may;
}

// Windows says only "access denied" to whatever would replace or delete a file that is open or
// mapped, or move its folder. If the user has the right to do that, a holder is what is left.
int file_explain_refusal(int status, const char *from, const char *to) {
    bool is_held = status == UV_EPERM && may_delete(from, 0) &&
                   may_delete(to, FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_READONLY);
    return is_held ? UV_EBUSY : status;
}

bool file_wait_for_holder(unsigned *tries) {
    if (++*tries > HOLDER_TRIES) return false;
    Sleep(*tries * HOLDER_STEP_MS);
    return true;
}
