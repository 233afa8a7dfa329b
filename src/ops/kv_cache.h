// One sequence's keys and values, in reference-counted pages that are allocated as it grows.
#pragma once

#include "kernels/kernels.h"

// A page is one attention tile, so tiles lie at absolute positions.
enum { PAGE_POSITIONS = SOFTMAX_TILE };

// What a layer keeps. For each head a page holds keys as [dimension][position], then values as
// [position][dimension], so that both of attention's products run along their outputs.
typedef struct {
    size_t heads, head_size;
    WeightType type; // F16 or F32
} KvShape;

// A key or value beyond the range of halves is stored divided by 2^shift. Nearly always all are 0.
typedef struct {
    int8_t keys[PAGE_POSITIONS], values[PAGE_POSITIONS];
} KvShifts;

typedef struct {
    const KvShape *shapes; // of each layer; borrowed
    size_t layers;
    size_t length;         // positions in use
    struct KvPage **pages; // [page][layer]
    size_t page_count;
} KvCache;

// Makes `count` more positions writable, copying a page that another cache shares.
bool kv_reserve(KvCache *cache, size_t count, Error *error);
// Drops all but the first `length` positions. With 0, the cache holds no memory.
void kv_keep(KvCache *cache, size_t length);
// Makes the empty `copy` share the pages of `cache`.
bool kv_share(KvCache *copy, const KvCache *cache, Error *error);

KvShifts *kv_shifts(const KvCache *cache, size_t layer, size_t page, size_t head);
uint8_t *kv_keys(const KvCache *cache, size_t layer, size_t page, size_t head);
uint8_t *kv_values(const KvCache *cache, size_t layer, size_t page, size_t head);

// A row of values is padded with zeros to this many.
static inline size_t kv_value_width(const KvShape *shape) {
    return ROUND_UP(shape->head_size, COMBINE_COLUMN_UNIT);
}
