#include "os/folder.h"

#include <uv.h>

#include "os/file.h"
#include "os/path.h"

bool folder_list(Arena *arena, const char *path, FolderEntries *entries, Error *error) {
    uv_fs_t fs;
    uv_dirent_t entry;
    int count = uv_fs_scandir(NULL, &fs, path, 0, NULL);
    *entries = (FolderEntries){ARENA_NEW(arena, const char *, (size_t)MAX(count, 1)), 0};
    bool ok = entries->names;
    while (ok && count > 0 && uv_fs_scandir_next(&fs, &entry) == 0) {
        entries->names[entries->count] = arena_copy(arena, slice_of(entry.name));
        ok = entries->names[entries->count++];
    }
    uv_fs_req_cleanup(&fs);
    if (count < 0 && count != UV_ENOENT) return file_fail(error, "list", path, count);
    return ok || FAIL_MEMORY(error);
}

static bool is_folder_and_no_link(const char *path) {
    uv_fs_t fs;
    int status = uv_fs_lstat(NULL, &fs, path, NULL);
    uv_fs_req_cleanup(&fs);
    return status >= 0 && (fs.statbuf.st_mode & S_IFMT) == S_IFDIR;
}

static int remove_folder(const char *path) {
    uv_fs_t fs;
    int status = uv_fs_rmdir(NULL, &fs, path, NULL);
    uv_fs_req_cleanup(&fs);
    return status;
}

bool folder_delete(const char *path, Error *error) {
    if (!is_folder_and_no_link(path)) return file_delete(path, error);
    Arena arena = {0};
    FolderEntries entries;
    bool ok = folder_list(&arena, path, &entries, error);
    for (size_t i = 0; ok && i < entries.count; i++) {
        const char *child = path_format(&arena, error, "%s/%s", path, entries.names[i]);
        ok = child && folder_delete(child, error);
    }
    arena_free(&arena);
    if (!ok) return false;
    int status = remove_folder(path);
    return status >= 0 || file_fail(error, "delete", path, status);
}

void folder_delete_if_empty(const char *path) {
    remove_folder(path);
}

uint64_t folder_free_space(const char *path) {
    uv_fs_t fs;
    const uv_statfs_t *disk = uv_fs_statfs(NULL, &fs, path, NULL) < 0 ? NULL : fs.ptr;
    uint64_t space = disk && disk->f_blocks ? disk->f_bavail * disk->f_bsize : UINT64_MAX;
    uv_fs_req_cleanup(&fs);
    return space;
}

bool file_delete(const char *path, Error *error) {
    uv_fs_t fs;
    int status = uv_fs_unlink(NULL, &fs, path, NULL);
    uv_fs_req_cleanup(&fs);
    return status >= 0 || status == UV_ENOENT || file_fail(error, "delete", path, status);
}

bool file_move(const char *from, const char *to, Error *error) {
    uv_fs_t fs;
    int status = uv_fs_rename(NULL, &fs, from, to, NULL);
    uv_fs_req_cleanup(&fs);
    return status >= 0 || file_fail(error, "write", to, status);
}
