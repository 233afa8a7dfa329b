// Which variant validate blames, on logits that trained models would be needed to give.
#include <math.h>

#include "cli/validate/exam.h"
#include "harness.h"

enum { VOCABULARY = 1000, PASSAGE_TOKENS = 8, POSITIONS = 2 };

// The passage is all token 0, which gets the probability `right`. Token `guess` gets nearly all
// the rest.
static Exam exam_of(uint32_t variant, double right, Token guess, bool passed_self_check) {
    Exam exam = {.variant = variant,
                 .rows = json_array(),
                 .passed_self_check = passed_self_check,
                 .vocabulary = VOCABULARY,
                 .positions = POSITIONS};
    assert_true(tokens_append(&exam.passage, (Token[PASSAGE_TOKENS]){0}, PASSAGE_TOKENS));
    float row[VOCABULARY];
    for (Token id = 0; id < VOCABULARY; id++)
        row[id] = (float)log(id == 0 ? right : id == guess ? 1 - right : 1e-9);
    for (size_t i = 0; i < POSITIONS; i++) buffer_append(&exam.logits, row, sizeof row);
    return exam;
}

static void assert_results(Exam first, Exam second, const char *of_first, const char *of_second) {
    Exam exams[] = {first, second};
    const char *expected[] = {of_first, of_second};
    compare_exams(exams, COUNT_OF(exams));
    for (size_t i = 0; i < COUNT_OF(exams); i++) {
        assert_string_equal(text_member(json_array_get(exams[i].rows, 0), "result"), expected[i]);
        exam_free(&exams[i]);
    }
}

TEST(the_worse_copy_is_blamed_wherever_it_stands) {
    assert_results(exam_of(1, 0.01, 2, true), exam_of(2, 0.3, 1, true), "fail", "skip");
    assert_results(exam_of(1, 0.3, 1, true), exam_of(2, 0.01, 2, true), "skip", "fail");
}

TEST(between_untrained_models_the_last_stays_the_reference) {
    assert_results(exam_of(1, 1e-3, 1, false), exam_of(2, 1e-5, 2, false), "fail", "skip");
}

TEST(equally_good_models_may_disagree_if_both_have_proved_themselves) {
    assert_results(exam_of(1, 0.25, 1, true), exam_of(2, 0.3, 2, true), "pass", "skip");
    assert_results(exam_of(1, 0.25, 1, false), exam_of(2, 0.3, 2, false), "fail", "skip");
}

TEST(a_smaller_model_may_be_worse) {
    Exam larger = exam_of(1, 0.3, 1, true);
    larger.shape.layers = 2;
    assert_results(larger, exam_of(2, 0.01, 2, true), "pass", "skip");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_worse_copy_is_blamed_wherever_it_stands),
        cmocka_unit_test(between_untrained_models_the_last_stays_the_reference),
        cmocka_unit_test(equally_good_models_may_disagree_if_both_have_proved_themselves),
        cmocka_unit_test(a_smaller_model_may_be_worse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
