#include "harness.h"

#include <stdalign.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/hash.h"
#include "base/tokens.h"

// Appends to and drops from an endless text, so the buffer must always hold a window of it.
TEST(a_buffer_holds_what_was_appended_and_not_dropped) {
    static char text[1 << 17];
    for (size_t i = 0; i < sizeof text; i++) text[i] = (char)('a' + hash_number(1, i) % 26);
    Buffer buffer = {0};
    size_t start = 0, end = 0;
    for (uint64_t step = 0; step < 1000; step++) {
        size_t size = hash_number(2, step) % 100;
        switch (hash_number(3, step) % 4) {
        case 0:
            buffer_append(&buffer, text + end, size);
            end += size;
            break;
        case 1:
            buffer_printf(&buffer, "%.*s", (int)size, text + end);
            end += size;
            break;
        case 2:
            buffer_drop_front(&buffer, size);
            start = MIN(start + size, end);
            break;
        default: buffer_truncate(&buffer, 10 * size); end = MIN(end, start + 10 * size);
        }
        assert_true(slice_equal(buffer_slice(&buffer), (Slice){text + start, end - start}));
        assert_int_equal(strlen(buffer_slice(&buffer).data), end - start);
    }
    buffer_free(&buffer);
}

TEST(a_failed_buffer_keeps_its_text_and_takes_no_more) {
    Buffer buffer = {0};
    buffer_append_text(&buffer, "kept");
    assert_null(buffer_reserve(&buffer, SIZE_MAX - 2));
    buffer_append_text(&buffer, "lost");
    buffer_printf(&buffer, "%d", 1);
    assert_true(buffer.failed);
    assert_string_equal(buffer.data, "kept");
    buffer_free(&buffer);
}

TEST(arena_allocations_are_zeroed_aligned_and_apart) {
    enum { COUNT = 250 };
    Arena arena = {0};
    uint8_t *blocks[COUNT];
    size_t sizes[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        sizes[i] = hash_number(4, i) % (i % 50 == 7 ? 3 << 20 : 600);
        blocks[i] = arena_alloc(&arena, sizes[i], 1);
        assert_non_null(blocks[i]);
        assert_int_equal((uintptr_t)blocks[i] % alignof(max_align_t), 0);
        for (size_t k = 0; k < sizes[i]; k++) blocks[i][k] += i + 1;
    }
    for (size_t i = 0; i < COUNT; i++)
        for (size_t k = 0; k < sizes[i]; k++) assert_int_equal(blocks[i][k], i + 1);
    assert_null(arena_alloc(&arena, SIZE_MAX / 8 + 2, 8));
    arena_free(&arena);
}

TEST(tokens_survive_growth_and_an_impossible_count) {
    Tokens tokens = {0};
    for (Token id = 0; id < 1000; id++) assert_true(tokens_push(&tokens, id));
    assert_false(tokens_append(&tokens, tokens.ids, SIZE_MAX / sizeof(Token)));
    assert_int_equal(tokens.count, 1000);
    for (Token id = 0; id < 1000; id++) assert_int_equal(tokens.ids[id], id);
    tokens_free(&tokens);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_buffer_holds_what_was_appended_and_not_dropped),
        cmocka_unit_test(a_failed_buffer_keeps_its_text_and_takes_no_more),
        cmocka_unit_test(arena_allocations_are_zeroed_aligned_and_apart),
        cmocka_unit_test(tokens_survive_growth_and_an_impossible_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
