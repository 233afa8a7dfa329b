#include "os/hasher.h"

#include <openssl/evp.h>

Hasher *hasher_start(DigestKind kind) {
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    if (context &&
        EVP_DigestInit_ex(context, kind == DIGEST_SHA256 ? EVP_sha256() : EVP_sha1(), NULL))
        return (Hasher *)context;
    EVP_MD_CTX_free(context);
    return NULL;
}

bool hasher_add(Hasher *hasher, Slice bytes) {
    return EVP_DigestUpdate((EVP_MD_CTX *)hasher, bytes.data, bytes.size);
}

size_t hasher_finish(Hasher *hasher, unsigned char hash[LONGEST_HASH]) {
    unsigned size = 0;
    if (hasher && !EVP_DigestFinal_ex((EVP_MD_CTX *)hasher, hash, &size)) size = 0;
    EVP_MD_CTX_free((EVP_MD_CTX *)hasher);
    return size;
}
