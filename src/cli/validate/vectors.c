// Whether an embedding model gives a text of any length the same vector, alone and in a batch.
#include <stdio.h>

#include "cli/validate/exam.h"

enum { ALWAYS_TRIED = 65 };

bool embed_lengths(const Exam *exam, Trial *trial, const size_t *lengths, size_t count) {
    json_t *inputs = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *ids = json_array();
        for (size_t at = 0; at < lengths[i]; at++)
            ids = json_push(ids, json_integer(exam->passage.ids[at % exam->passage.count]));
        inputs = json_push(inputs, ids);
    }
    if (!inputs) return trial_fail_memory(trial);
    Request request = request_new(OPERATION_EMBED, INPUT_TOKENS);
    request.embedding.inputs = inputs;
    return trial_run(trial, &request);
}

static bool try_length(Exam *exam, Trial *trial, size_t length) {
    trial_show(trial, "a text of %zu tokens", length);
    char when[48];
    snprintf(when, sizeof when, "at length %zu: ", length);
    bool ran = embed_lengths(exam, trial, &length, 1);
    Buffer alone = trial->outcome.values;
    trial->outcome.values = (Buffer){0};
    ran = ran && embed_lengths(exam, trial, (size_t[]){1, length}, 2);
    bool same = ran && slice_ends_with(buffer_slice(&trial->outcome.values), buffer_slice(&alone));
    buffer_free(&alone);
    if (same) return true;
    if (ran)
        exam_add(exam, "lengths", RESULT_FAIL, "%sthe vector depends on its batch", when);
    else
        exam_add_failure(exam, "lengths", &trial->outcome, when);
    exam_note(exam, json_pack("{sI}", "failed_length", (json_int_t)length));
    return false;
}

// The lengths are one past each power of two, and last the whole context.
void check_vector_lengths(Exam *exam, Trial *trial, uint64_t deadline) {
    const uint64_t cost_of_next = 8; // two runs of twice the length, and attention's growth
    json_t *passed = json_array();
    size_t length = 0;
    bool ok = true, has_time = true;
    while (ok && has_time && length < exam->context_length) {
        length = MIN(length < 2 ? length + 1 : 2 * length - 1, exam->context_length);
        ok = try_length(exam, trial, length);
        if (ok) passed = json_push(passed, json_integer((json_int_t)length));
        has_time = length < ALWAYS_TRIED ||
                   uv_hrtime() + cost_of_next * trial->outcome.usage.total_ns < deadline;
    }
    if (ok)
        exam_add(exam, "lengths", RESULT_PASS,
                 "the same vector alone and in a batch, up to %zu tokens%s", length,
                 length < exam->context_length ? "; no time for longer texts" : "");
    exam_note(exam, json_put(json_object(), "passed_lengths", passed));
}
