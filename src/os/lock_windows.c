#include "os/lock.h"

#include "os/wide_windows.h"

bool lock_take(FileLock *lock, const char *path, bool wait, Error *error) {
    *lock = (FileLock){0};
    HANDLE file = windows_open(path, GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS, error);
    if (!file) return false;
    DWORD flags = LOCKFILE_EXCLUSIVE_LOCK | (wait ? 0 : LOCKFILE_FAIL_IMMEDIATELY);
    if (LockFileEx(file, flags, 0, 1, 0, &(OVERLAPPED){0})) {
        *lock = (FileLock){.held = true, .file = HandleToLong(file)};
        return true;
    }
    DWORD code = GetLastError();
    CloseHandle(file);
    if (code == ERROR_LOCK_VIOLATION)
        return FAIL(error, ERROR_BUSY, "%s: held by another process", path);
    return windows_fail(error, "lock", path, code);
}

void lock_release(FileLock *lock) {
    if (lock->held) {
        // Closing alone would free it only when the system gets round to that.
        UnlockFileEx(LongToHandle(lock->file), 0, 1, 0, &(OVERLAPPED){0});
        CloseHandle(LongToHandle(lock->file));
    }
    *lock = (FileLock){0};
}
