// A quick 64-bit hash for tables and fingerprints. It resists no attacker.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

// The SplitMix64 finalizer: every input bit reaches every output bit.
static inline uint64_t hash_mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31);
}

static inline uint64_t hash_number(uint64_t seed, uint64_t number) {
    return hash_mix(hash_mix(seed + 0x9e3779b97f4a7c15U) ^ number);
}

static inline uint64_t hash_bytes(uint64_t seed, const void *data, size_t size) {
    const unsigned char *bytes = data;
    uint64_t hash = seed + (size + 1) * 0x9e3779b97f4a7c15U, word;
    for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = hash_mix(hash ^ word);
    }
    for (word = 0; size; size--) word = word << 8 | bytes[size - 1];
    return hash_mix(hash ^ word);
}
