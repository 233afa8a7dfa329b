#include "base/utf8.h"
#include "format/json.h"
#include "generate/outflow.h"
#include "harness.h"
#include "random.h"

enum { ROUNDS = 20000 };

// Few enough that strings overlap often. The last four are not whole characters.
static const char *const atoms[] = {"a", "b",    "a",    "é",        "€",
                                    "😀", "\xE2", "\x82", "\xF0\x9F", "\xFF"};
enum { WHOLE_ATOMS = 6 };

static void append_atoms(Random *random, Buffer *out, size_t count, size_t choices) {
    while (count--) buffer_append_text(out, atoms[random_below(random, choices)]);
}

// Cuts the text before the stop string that ends first, the longest of them if several do.
static bool cut_naively(Buffer *text, const json_t *stops) {
    for (size_t end = 1; end <= text->size; end++) {
        size_t longest = 0;
        for (size_t i = 0; i < json_array_size(stops); i++) {
            Slice stop = json_slice(json_array_get(stops, i));
            if (slice_ends_with((Slice){text->data, end}, stop)) longest = MAX(longest, stop.size);
        }
        if (longest) {
            buffer_truncate(text, end - longest);
            return true;
        }
    }
    return false;
}

static size_t held_naively(Slice text, const json_t *stops) {
    size_t held = 0;
    for (size_t i = 0; i < json_array_size(stops); i++)
        for (Slice stop = json_slice(json_array_get(stops, i)); stop.size > held; stop.size--)
            if (slice_ends_with(text, stop)) held = stop.size;
    return held;
}

// All that may have been sent once `bytes` are written. Returns whether a stop string has ended it.
static bool assert_sent(const Buffer *sent, Slice bytes, const json_t *stops, bool finished) {
    Buffer text = {0};
    if (!finished) bytes.size = utf8_finished_size(bytes);
    utf8_append_repaired(&text, bytes);
    bool stopped = cut_naively(&text, stops);
    if (!stopped && !finished)
        buffer_truncate(&text, text.size - held_naively(buffer_slice(&text), stops));
    assert_string_equal(buffer_slice(sent).data, buffer_slice(&text).data);
    buffer_free(&text);
    return stopped;
}

static bool check_random_split(Random *random, Slice bytes, const json_t *stops) {
    Outflow outflow;
    Buffer sent = {0};
    assert_true(outflow_init(&outflow, stops));
    for (size_t at = 0, size; at < bytes.size; at += size) {
        size = random_below(random, 6);
        size = MIN(size, bytes.size - at);
        Slice released = outflow_write(&outflow, (Slice){bytes.data + at, size});
        assert_true(utf8_is_valid(released));
        buffer_append_slice(&sent, released);
        assert_int_equal(outflow.stopped,
                         assert_sent(&sent, (Slice){bytes.data, at + size}, stops, false));
    }
    buffer_append_slice(&sent, outflow_finish(&outflow));
    bool stopped = assert_sent(&sent, bytes, stops, true);
    assert_int_equal(outflow.stopped, stopped);
    outflow_free(&outflow);
    buffer_free(&sent);
    return stopped;
}

TEST(any_split_releases_what_a_naive_matcher_would) {
    Random random = {.seed = 1};
    size_t stopped = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        json_t *stops = json_array();
        for (size_t i = random_below(&random, 4); i; i--) {
            Buffer stop = {0};
            append_atoms(&random, &stop, random_below(&random, 6), round % 2 ? WHOLE_ATOMS : 3);
            json_array_append_new(stops, json_text(buffer_slice(&stop)));
            buffer_free(&stop);
        }
        Buffer bytes = {0};
        append_atoms(&random, &bytes, random_below(&random, 24), round % 2 ? COUNT_OF(atoms) : 3);
        stopped += check_random_split(&random, buffer_slice(&bytes), stops);
        buffer_free(&bytes);
        json_decref(stops);
    }
    assert_in_range(stopped, ROUNDS / 5, ROUNDS * 4 / 5);
}

TEST(a_false_start_is_released_and_the_true_one_is_not) {
    json_t *stops = json_pack("[s]", "aab");
    Outflow outflow;
    assert_true(outflow_init(&outflow, stops));
    assert_true(slice_is(outflow_write(&outflow, slice_of("xaa")), "x"));
    assert_true(slice_is(outflow_write(&outflow, slice_of("a")), "a"));
    assert_true(slice_is(outflow_write(&outflow, slice_of("bc")), "") && outflow.stopped);
    outflow_free(&outflow);
    json_decref(stops);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_split_releases_what_a_naive_matcher_would),
        cmocka_unit_test(a_false_start_is_released_and_the_true_one_is_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
