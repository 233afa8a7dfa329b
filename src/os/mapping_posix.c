#include "os/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "os/file.h"

static bool map_descriptor(Mapping *mapping, int file, const char *path, Error *error) {
    struct stat status;
    if (fstat(file, &status) != 0) return file_fail(error, "open", path, -errno);
    if (!S_ISREG(status.st_mode)) return FAIL(error, ERROR_INVALID, "%s: not a regular file", path);
    if (!status.st_size) return true;
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, file, 0);
    if (data == MAP_FAILED) return file_fail(error, "map", path, -errno);
    *mapping = (Mapping){data, (size_t)status.st_size};
    return true;
}

bool mapping_open(Mapping *mapping, const char *path, Error *error) {
    *mapping = (Mapping){0};
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // a FIFO must not block us
    if (file < 0) return file_fail(error, "open", path, -errno);
    bool mapped = map_descriptor(mapping, file, path, error);
    close(file);
    return mapped;
}

void mapping_close(Mapping *mapping) {
    if (mapping->data) munmap((void *)mapping->data, mapping->size);
    *mapping = (Mapping){0};
}

void mapping_release(const void *data, size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t skip = -(uintptr_t)data % page;
    if (size > skip) madvise((char *)data + skip, (size - skip) / page * page, MADV_DONTNEED);
}

void *pages_alloc(size_t size) {
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) return NULL;
#ifdef MADV_HUGEPAGE
    madvise(pages, size, MADV_HUGEPAGE);
#endif
    return pages;
}

void pages_free(void *pages, size_t size) {
    if (pages) munmap(pages, size);
}

void heap_release(void) {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
