#include "harness.h"

#include "base/error.h"
#include "base/utf8.h"

TEST(a_message_can_be_built_from_itself) {
    Error error;
    error_set(&error, ERROR_INVALID, "cause");
    error_set(&error, ERROR_DAMAGED, "%s; remedy", error.message);
    error_prefix(&error, "file %d", 7);
    assert_int_equal(error.code, ERROR_DAMAGED);
    assert_string_equal(error.message, "file 7: cause; remedy");
}

TEST(a_message_cut_inside_a_character_is_still_one_valid_line) {
    Error error;
    for (int padding = 1010; padding < 1030; padding++) {
        error_set(&error, ERROR_INVALID, "\n%*s\U0001F9D7", padding, "");
        assert_true(utf8_is_valid(slice_of(error.message)));
        assert_null(strchr(error.message, '\n'));
    }
}

TEST(every_code_has_a_name_of_its_own) {
    for (ErrorCode code = 0; code < ERROR_CODE_COUNT; code++) {
        assert_non_null(error_code_name(code));
        for (ErrorCode other = 0; other < code; other++)
            assert_string_not_equal(error_code_name(code), error_code_name(other));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_can_be_built_from_itself),
        cmocka_unit_test(a_message_cut_inside_a_character_is_still_one_valid_line),
        cmocka_unit_test(every_code_has_a_name_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
