#include "os/sha256.h"

#include <errno.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <stdio.h>

#include "os/file.h"

static bool fail_in_library(Error *error) {
    return FAIL(error, ERROR_SYSTEM, "libcrypto cannot compute a digest; check its configuration");
}

static void write_hex(Digest *digest, const unsigned char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) snprintf(digest->hex + 2 * i, 3, "%02x", bytes[i]);
}

bool sha256_bytes(Slice bytes, Digest *digest, Error *error) {
    unsigned char result[EVP_MAX_MD_SIZE];
    unsigned size;
    if (!EVP_Digest(bytes.data, bytes.size, result, &size, EVP_sha256(), NULL))
        return fail_in_library(error);
    write_hex(digest, result, size);
    return true;
}

static bool start(EVP_MD_CTX *context, DigestKind kind, uint64_t file_size) {
    if (kind == DIGEST_SHA256) return EVP_DigestInit_ex(context, EVP_sha256(), NULL);
    char header[32];
    int size = snprintf(header, sizeof header, "blob %" PRIu64, file_size);
    return EVP_DigestInit_ex(context, EVP_sha1(), NULL) &&
           EVP_DigestUpdate(context, header, (size_t)size + 1);
}

bool digest_file(const char *path, DigestKind kind, Digest *digest, DigestProgress *progress,
                 void *user, Error *error) {
    FileInfo info;
    if (!file_info(path, &info, error)) return false;
    FILE *file = fopen(path, "rbe");
    if (!file) return file_fail(error, "open", path, -errno);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool ok = context && start(context, kind, info.size);
    unsigned char chunk[1 << 16];
    for (uint64_t done = 0; ok && !feof(file) && !ferror(file);) {
        size_t size = fread(chunk, 1, sizeof chunk, file);
        ok = EVP_DigestUpdate(context, chunk, size);
        done += size;
        if (progress) progress(user, done);
    }
    unsigned size = 0;
    if (ferror(file))
        ok = file_fail(error, "read", path, -EIO);
    else if (!ok || !EVP_DigestFinal_ex(context, chunk, &size))
        ok = fail_in_library(error);
    write_hex(digest, chunk, size);
    EVP_MD_CTX_free(context);
    fclose(file);
    return ok;
}
