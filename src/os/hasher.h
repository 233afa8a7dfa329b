// The system's own SHA-256 and SHA-1, for sha256.c.
#pragma once

#include "os/sha256.h"

typedef struct Hasher Hasher;

enum { LONGEST_HASH = 32 };

// NULL on failure, which hasher_finish accepts.
Hasher *hasher_start(DigestKind kind);
bool hasher_add(Hasher *hasher, Slice bytes);
// Frees the hasher, and returns the size of the hash, or 0 on failure.
size_t hasher_finish(Hasher *hasher, unsigned char hash[LONGEST_HASH]);
