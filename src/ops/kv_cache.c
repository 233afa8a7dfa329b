#include "ops/kv_cache.h"

#include <stdlib.h>

enum { CACHE_LINE = 64 };

typedef struct KvPage {
    size_t references;
    uint8_t *data; // aligned, within the same allocation
} KvPage;

static size_t key_bytes(const KvShape *shape) {
    return weight_row_bytes(shape->type, shape->head_size * PAGE_POSITIONS);
}

static size_t head_bytes(const KvShape *shape) {
    return sizeof(KvShifts) + key_bytes(shape) +
           weight_row_bytes(shape->type, kv_value_width(shape) * PAGE_POSITIONS);
}

static void release(KvPage *page) {
    if (page && !--page->references) free(page);
}

// Leaves in `slot` a page that nobody else has, with the content of the one that was there.
static bool own_page(KvPage **slot, const KvShape *shape) {
    if (*slot && (*slot)->references == 1) return true;
    size_t bytes = shape->heads * head_bytes(shape);
    KvPage *page = calloc(1, sizeof *page + CACHE_LINE + bytes);
    if (!page) return false;
    uint8_t *start = (uint8_t *)(page + 1);
    *page = (KvPage){.references = 1, .data = start + -(uintptr_t)start % CACHE_LINE};
    if (*slot) memcpy(page->data, (*slot)->data, bytes);
    release(*slot);
    *slot = page;
    return true;
}

static bool grow_table(KvCache *cache, size_t page_count) {
    if (page_count <= cache->page_count) return true;
    size_t used = cache->page_count * cache->layers, wanted = page_count * cache->layers;
    KvPage **pages = realloc(cache->pages, wanted * sizeof *pages);
    if (!pages) return false;
    memset(pages + used, 0, (wanted - used) * sizeof *pages);
    cache->pages = pages;
    cache->page_count = page_count;
    return true;
}

bool kv_reserve(KvCache *cache, size_t count, Error *error) {
    size_t end = DIVIDE_UP(cache->length + count, PAGE_POSITIONS), layers = cache->layers;
    bool ok = grow_table(cache, end);
    for (size_t i = cache->length / PAGE_POSITIONS * layers; ok && i < end * layers; i++)
        ok = own_page(&cache->pages[i], &cache->shapes[i % layers]);
    return ok || FAIL_MEMORY(error);
}

void kv_keep(KvCache *cache, size_t length) {
    cache->length = MIN(cache->length, length);
    size_t kept = DIVIDE_UP(cache->length, PAGE_POSITIONS);
    for (size_t i = kept * cache->layers; i < cache->page_count * cache->layers; i++)
        release(cache->pages[i]);
    cache->page_count = kept;
    if (kept) return;
    free(cache->pages);
    cache->pages = NULL;
}

bool kv_share(KvCache *copy, const KvCache *cache, Error *error) {
    size_t page_count = DIVIDE_UP(cache->length, PAGE_POSITIONS);
    if (!grow_table(copy, page_count)) return FAIL_MEMORY(error);
    for (size_t i = 0; i < page_count * cache->layers; i++) {
        copy->pages[i] = cache->pages[i];
        copy->pages[i]->references++;
    }
    copy->length = cache->length;
    return true;
}

KvShifts *kv_shifts(const KvCache *cache, size_t layer, size_t page, size_t head) {
    uint8_t *data = cache->pages[page * cache->layers + layer]->data;
    return (KvShifts *)(data + head * head_bytes(&cache->shapes[layer]));
}

uint8_t *kv_keys(const KvCache *cache, size_t layer, size_t page, size_t head) {
    return (uint8_t *)(kv_shifts(cache, layer, page, head) + 1);
}

uint8_t *kv_values(const KvCache *cache, size_t layer, size_t page, size_t head) {
    return kv_keys(cache, layer, page, head) + key_bytes(&cache->shapes[layer]);
}
