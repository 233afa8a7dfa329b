#include "harness.h"
#include "ops/kv_cache.h"

enum { WINDOW = 100, WINDOWED = 0, FULL = 1 };
static const KvShape shapes[] = {{2, 16, TYPE_F16, WINDOW, 0}, {2, 16, TYPE_F16, 0, 0}};

static void grow(KvCache *cache, size_t count) {
    Error error;
    assert_true(kv_reserve(cache, count, &error));
    cache->length += count;
    kv_trim(cache);
}

static bool has_page(const KvCache *cache, size_t layer, size_t position) {
    return cache->pages[position / PAGE_POSITIONS * cache->layers + layer];
}

static size_t pages_of(const KvCache *cache, size_t layer) {
    size_t count = 0;
    for (size_t at = 0; at < cache->length; at += PAGE_POSITIONS)
        count += has_page(cache, layer, at);
    return count;
}

TEST(a_windowed_layer_keeps_only_its_window) {
    KvCache cache = {.shapes = shapes, .layers = 2};
    size_t page_bytes = kv_bytes(&shapes[FULL], 1);
    for (size_t count = 1; count < 300; count += 37) {
        grow(&cache, count);
        assert_int_equal(pages_of(&cache, FULL), DIVIDE_UP(cache.length, PAGE_POSITIONS));
        assert_true(pages_of(&cache, WINDOWED) <= 4);
        assert_true(pages_of(&cache, WINDOWED) * page_bytes <=
                    kv_bytes(&shapes[WINDOWED], cache.length));
    }
    kv_keep(&cache, 0);
}

TEST(a_cache_can_be_kept_as_far_as_its_window_has_pages) {
    KvCache cache = {.shapes = shapes, .layers = 2};
    grow(&cache, 1000);
    for (size_t length = 1; length <= cache.length; length++) {
        bool has_all = true;
        for (size_t at = length - MIN(length, WINDOW - 1); at < length; at++)
            has_all &= has_page(&cache, WINDOWED, at);
        assert_int_equal(kv_can_keep(&cache, length), has_all);
        assert_true(has_all || length < cache.length - PAGE_POSITIONS);
    }
    kv_keep(&cache, 0);
}

TEST(a_state_is_copied_only_when_it_is_written) {
    const KvShape recurrent = {.state_values = 10};
    KvCache cache = {.shapes = &recurrent, .layers = 1}, copy = cache;
    Error error;
    grow(&cache, 5);
    kv_state(&cache, 0)[9] = 1;
    assert_true(kv_share(&copy, &cache, cache.length, &error));
    assert_ptr_equal(kv_state(&copy, 0), kv_state(&cache, 0));
    grow(&cache, 1);
    kv_state(&cache, 0)[9]++;
    assert_true(kv_state(&copy, 0)[9] == 1 && kv_state(&cache, 0)[9] == 2);
    assert_true(kv_can_keep(&cache, 6) && kv_can_keep(&cache, 0) && !kv_can_keep(&cache, 5));
    kv_keep(&cache, 0);
    kv_keep(&copy, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_windowed_layer_keeps_only_its_window),
        cmocka_unit_test(a_cache_can_be_kept_as_far_as_its_window_has_pages),
        cmocka_unit_test(a_state_is_copied_only_when_it_is_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
