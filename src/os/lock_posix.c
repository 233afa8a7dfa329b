#include "os/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "os/file.h"

bool lock_take(FileLock *lock, const char *path, bool wait, Error *error) {
    *lock = (FileLock){0};
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0) return file_fail(error, "create", path, -errno);
    int problem;
    do {
        problem = flock(file, wait ? LOCK_EX : LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
    } while (problem == EINTR);
    if (!problem) {
        *lock = (FileLock){.held = true, .file = file};
        return true;
    }
    close(file);
    if (problem == EWOULDBLOCK) return FAIL(error, ERROR_BUSY, "%s: held by another process", path);
    return file_fail(error, "lock", path, -problem);
}

void lock_release(FileLock *lock) {
    if (lock->held) close(lock->file);
    *lock = (FileLock){0};
}
