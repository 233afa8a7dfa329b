#include "os/hasher.h"

#include <stdlib.h>
#include <windows.h>

#include <bcrypt.h>

struct Hasher {
    BCRYPT_ALG_HANDLE algorithm;
    BCRYPT_HASH_HANDLE hash;
    ULONG size;
};

static void release(Hasher *hasher) {
    if (hasher->hash) BCryptDestroyHash(hasher->hash);
    if (hasher->algorithm) BCryptCloseAlgorithmProvider(hasher->algorithm, 0);
    free(hasher);
}

Hasher *hasher_start(DigestKind kind) {
    Hasher *hasher = calloc(1, sizeof *hasher);
    if (!hasher) return NULL;
    hasher->size = kind == DIGEST_SHA256 ? 32 : 20;
    const wchar_t *name = kind == DIGEST_SHA256 ? BCRYPT_SHA256_ALGORITHM : BCRYPT_SHA1_ALGORITHM;
    if (BCRYPT_SUCCESS(BCryptOpenAlgorithmProvider(&hasher->algorithm, name, NULL, 0)) &&
        BCRYPT_SUCCESS(BCryptCreateHash(hasher->algorithm, &hasher->hash, NULL, 0, NULL, 0, 0)))
        return hasher;
    release(hasher);
    return NULL;
}

bool hasher_add(Hasher *hasher, Slice bytes) {
    for (ULONG size; bytes.size; bytes = slice_from(bytes, size)) {
        size = (ULONG)MIN(bytes.size, 1U << 30);
        if (!BCRYPT_SUCCESS(BCryptHashData(hasher->hash, (UCHAR *)bytes.data, size, 0)))
            return false;
    }
    return true;
}

size_t hasher_finish(Hasher *hasher, unsigned char hash[LONGEST_HASH]) {
    if (!hasher) return 0;
    size_t size =
        BCRYPT_SUCCESS(BCryptFinishHash(hasher->hash, hash, hasher->size, 0)) ? hasher->size : 0;
    release(hasher);
    return size;
}
