// Prompts on each side of every length at which an engine may change its ways.
#include <stdio.h>

#include "cli/validate/exam.h"

enum { FIRST_BOUNDARY = 16, ALWAYS_TRIED = 65 };

static bool is_boundary(const Exam *exam, uint32_t chunk_length, uint64_t length) {
    // Windows, tiles, cache pages and the default chunk are all powers of two.
    if (length >= FIRST_BOUNDARY && !(length & (length - 1))) return true;
    uint32_t feed = exam->shape.feed;
    if (feed &&
        (length == feed || length == 2 * (uint64_t)feed || length + feed == exam->context_length))
        return true;
    return length == exam->context_length || length == exam->shape.window ||
           length == chunk_length || length == 2 * (uint64_t)chunk_length;
}

static bool is_wanted(const Exam *exam, uint32_t chunk_length, uint64_t length) {
    return length <= 2 || is_boundary(exam, chunk_length, length - 1) ||
           is_boundary(exam, chunk_length, length) || is_boundary(exam, chunk_length, length + 1);
}

// "1-2, 15-17"
static void append_runs(Buffer *out, const json_t *lengths) {
    for (size_t i = 0; i < json_array_size(lengths); i++) {
        json_int_t length = json_integer_value(json_array_get(lengths, i));
        if (!i || json_integer_value(json_array_get(lengths, i - 1)) != length - 1)
            buffer_printf(out, "%s%lld", i ? ", " : "", (long long)length);
        else if (json_integer_value(json_array_get(lengths, i + 1)) != length + 1)
            buffer_printf(out, "-%lld", (long long)length);
    }
}

static bool try_length(Exam *exam, Trial *trial, size_t length) {
    trial_show(trial, "a prompt of %zu tokens", length);
    char when[48];
    snprintf(when, sizeof when, "at prompt length %zu: ", length);
    bool same = false;
    if (!run_warm_and_cold(exam, trial, &exam->passage, length, &same))
        exam_add_failure(exam, "lengths", &trial->outcome, when);
    else if (!same)
        exam_add(exam, "lengths", RESULT_FAIL, "%sthe logits depend on what was cached", when);
    else
        return true;
    exam_note(exam, json_pack("{sI}", "failed_length", (json_int_t)length));
    return false;
}

static void add_pass(Exam *exam, const json_t *passed, bool out_of_time) {
    Buffer runs = {0};
    append_runs(&runs, passed);
    exam_add(exam, "lengths", RESULT_PASS, "%s logits cold and warm at %s%s", agreement_of(exam),
             buffer_slice(&runs).data, out_of_time ? "; no time for longer prompts" : "");
    if (runs.failed) exam_note(exam, NULL);
    buffer_free(&runs);
}

// The lengths rise, so each warm run extends the cold one before it.
void check_lengths(Exam *exam, Trial *trial, uint32_t chunk_length, uint64_t deadline) {
    // The prompts on both sides of a boundary, with the warm way to it, and attention's growth.
    const double cost_of_boundary = 4;
    double ns_per_token = 0;
    json_t *passed = json_array();
    bool ok = true, out_of_time = false;
    for (size_t length = 1, last = 0; ok && length <= exam->context_length; length++) {
        if (!is_wanted(exam, chunk_length, length)) continue;
        double cost = (length == last + 1 ? 0 : cost_of_boundary) * ns_per_token * (double)length;
        out_of_time =
            length > ALWAYS_TRIED && cost > 0 && (double)uv_hrtime() + cost > (double)deadline;
        if (out_of_time) break;
        ok = try_length(exam, trial, length);
        if (ok) passed = json_push(passed, json_integer((json_int_t)length));
        ns_per_token = (double)trial->outcome.usage.total_ns / (double)length;
        last = length;
    }
    if (ok) add_pass(exam, passed, out_of_time);
    exam_note(exam, json_put(json_object(), "passed_lengths", passed));
}
