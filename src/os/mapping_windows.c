#include "os/mapping.h"

#include "os/wide_windows.h"

#include "os/file.h"

static bool map_handle(Mapping *mapping, HANDLE file, const char *path, Error *error) {
    LARGE_INTEGER size;
    if (GetFileType(file) != FILE_TYPE_DISK)
        return FAIL(error, ERROR_INVALID, "%s: not a regular file", path);
    if (!GetFileSizeEx(file, &size)) return windows_fail(error, "open", path, GetLastError());
    if (!size.QuadPart) return true;
    HANDLE section = CreateFileMappingW(file, NULL, PAGE_READONLY, 0, 0, NULL);
    void *data =
        section ? MapViewOfFile(section, FILE_MAP_READ, 0, 0, (size_t)size.QuadPart) : NULL;
    DWORD code = GetLastError();
    if (section) CloseHandle(section);
    if (!data) return windows_fail(error, "map", path, code);
    *mapping = (Mapping){data, (size_t)size.QuadPart};
    return true;
}

bool mapping_open(Mapping *mapping, const char *path, Error *error) {
    *mapping = (Mapping){0};
    FileInfo info;
    if (file_info(path, &info, error) && info.is_folder)
        return FAIL(error, ERROR_INVALID, "%s: not a regular file", path);
    HANDLE file = windows_open(path, GENERIC_READ, OPEN_EXISTING, error);
    if (!file) return false;
    bool mapped = map_handle(mapping, file, path, error);
    CloseHandle(file);
    return mapped;
}

void mapping_close(Mapping *mapping) {
    if (mapping->data) UnmapViewOfFile(mapping->data);
    *mapping = (Mapping){0};
}

// Unlocking pages that are not locked takes them out of the working set.
void mapping_release(const void *data, size_t size) {
    if (size) VirtualUnlock((void *)data, size);
}

void *pages_alloc(size_t size) {
    return VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void pages_free(void *pages, size_t size) {
    (void)size;
    if (pages) VirtualFree(pages, 0, MEM_RELEASE);
}

void heap_release(void) {
    HeapCompact(GetProcessHeap(), 0);
}
