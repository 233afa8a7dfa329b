// utf8proc is the oracle for what is valid and how it is encoded.
#include "harness.h"

#include <utf8proc.h>

#include "base/hash.h"
#include "base/utf8.h"

enum { TRIALS = 30000, LONGEST_TEXT = 9 };

// Draws from the bytes at the edge of each range that UTF-8 tells apart.
static Slice random_text(uint64_t trial, char text[LONGEST_TEXT + 1]) {
    static const uint8_t edges[] = {'\n', 0x1B, 'a',  0x7F, 0x80, 0x80, 0x8F, 0x90, 0x9F,
                                    0xA0, 0xBF, 0xBF, 0xC0, 0xC1, 0xC2, 0xDF, 0xE0, 0xE1,
                                    0xED, 0xEF, 0xF0, 0xF1, 0xF4, 0xF5, 0xFF};
    size_t size = 1 + trial % LONGEST_TEXT;
    for (size_t i = 0; i < size; i++) text[i] = (char)edges[hash_number(trial, i) % sizeof edges];
    text[size] = '\0';
    return (Slice){text, size};
}

static bool oracle_is_valid(Slice text) {
    while (text.size) {
        int32_t code;
        utf8proc_ssize_t size =
            utf8proc_iterate((const uint8_t *)text.data, (utf8proc_ssize_t)text.size, &code);
        if (size < 0) return false;
        text = slice_from(text, (size_t)size);
    }
    return true;
}

TEST(every_character_is_encoded_and_decoded) {
    Buffer out = {0};
    for (int32_t code = -1; code <= 0x110000; code++) {
        int32_t expected = utf8proc_codepoint_valid(code) ? code : UTF8_REPLACEMENT, decoded;
        uint8_t bytes[4];
        size_t size = (size_t)utf8proc_encode_char(expected, bytes);
        buffer_truncate(&out, 0);
        utf8_append(&out, code);
        assert_true(slice_equal(buffer_slice(&out), (Slice){(const char *)bytes, size}));
        assert_int_equal(utf8_decode(buffer_slice(&out), &decoded), size);
        assert_int_equal(decoded, expected);
        for (size_t cut = 1; cut < size; cut++)
            assert_int_equal(utf8_finished_size((Slice){out.data, cut}), 0);
    }
    buffer_free(&out);
}

TEST(repair_gives_valid_text_and_changes_only_invalid_text) {
    char bytes[LONGEST_TEXT + 1];
    for (uint64_t trial = 0; trial < TRIALS; trial++) {
        Slice text = random_text(trial, bytes);
        Buffer repaired = {0};
        utf8_append_repaired(&repaired, text);
        assert_true(oracle_is_valid(buffer_slice(&repaired)));
        assert_int_equal(utf8_is_valid(text), oracle_is_valid(text));
        assert_int_equal(slice_equal(buffer_slice(&repaired), text), oracle_is_valid(text));
        buffer_free(&repaired);
    }
}

// The Unicode standard's example of replacing maximal subparts, as browsers and Python do.
TEST(repair_replaces_each_maximal_subpart_once) {
    Buffer repaired = {0};
    utf8_append_repaired(&repaired,
                         slice_of("\x61\xF1\x80\x80\xE1\x80\xC2\x62\x80\x63\x80\xBF\x64"));
    assert_string_equal(repaired.data, "a\uFFFD\uFFFD\uFFFDb\uFFFDc\uFFFD\uFFFDd");
    buffer_free(&repaired);
}

TEST(text_repaired_a_byte_at_a_time_equals_text_repaired_whole) {
    char bytes[LONGEST_TEXT + 1];
    for (uint64_t trial = 0; trial < TRIALS; trial++) {
        Slice text = random_text(trial, bytes), held = {text.data, 0};
        Buffer whole = {0}, streamed = {0};
        utf8_append_repaired(&whole, text);
        for (size_t i = 0; i < text.size; i++) {
            held.size++;
            size_t finished = utf8_finished_size(held);
            utf8_append_repaired(&streamed, (Slice){held.data, finished});
            held = slice_from(held, finished);
        }
        utf8_append_repaired(&streamed, held);
        assert_string_equal(streamed.data, whole.data);
        buffer_free(&whole);
        buffer_free(&streamed);
    }
}

TEST(one_line_is_valid_and_has_no_control_character) {
    char bytes[LONGEST_TEXT + 1];
    for (uint64_t trial = 0; trial < TRIALS; trial++) {
        Slice text = random_text(trial, bytes);
        utf8_make_one_line(bytes);
        assert_true(oracle_is_valid(text));
        for (int32_t code; text.size;) {
            text = slice_from(text, utf8_decode(text, &code));
            assert_int_not_equal(utf8proc_category(code), UTF8PROC_CATEGORY_CC);
        }
    }
    char line[] = "caf\u00E9\r\n\xFF";
    utf8_make_one_line(line);
    assert_string_equal(line, "caf\u00E9  ?");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_character_is_encoded_and_decoded),
        cmocka_unit_test(repair_gives_valid_text_and_changes_only_invalid_text),
        cmocka_unit_test(repair_replaces_each_maximal_subpart_once),
        cmocka_unit_test(text_repaired_a_byte_at_a_time_equals_text_repaired_whole),
        cmocka_unit_test(one_line_is_valid_and_has_no_control_character),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
