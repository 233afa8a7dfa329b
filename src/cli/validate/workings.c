// Whether a variant loads, passes its self-check and decodes.
#include <stdio.h>

#include "cli/validate/exam.h"

// The prompt is well under any window, and the steps carry it across the first.
enum { DECODE_PROMPT = 4, DECODE_STEPS = 64 };

// In nats, as much as the self-check allows. A vendor's graphs for the prompt and for one token are
// quantized apart, so only the `cpu` engine is held to the same bits.
#define MOST_PATH_DIVERGENCE 0.25

// Plain prose that no model has learned by heart, so that its logits have something to say.
#define PASSAGE                                                                                    \
    "The village stands where two rivers meet, and for most of the year the only way to reach it " \
    "is by boat. In spring, when the snow melts in the mountains, the water rises so quickly "     \
    "that the children are sent home from school early. Their parents carry the furniture "        \
    "upstairs, tie the boats to the kitchen door, and wait for the weather to change.\n\n"

static bool generate(Trial *trial, const Tokens *tokens, size_t count, size_t max_tokens) {
    Request request = request_new(OPERATION_GENERATE, INPUT_TOKENS);
    request.benchmark = true;
    request.sampling.temperature = 0;
    request.max_tokens = (int32_t)max_tokens;
    return trial_run_tokens(trial, &request, tokens, count);
}

static bool keep_tokens(Trial *trial, Tokens *tokens) {
    const Tokens *given = &trial->outcome.tokens;
    return tokens_append(tokens, given->ids, given->count) || trial_fail_memory(trial);
}

static bool encode_passage(Exam *exam, Trial *trial) {
    Request request = request_new(OPERATION_ENCODE, INPUT_TEXT);
    buffer_append_text(&request.text, PASSAGE);
    if (request.text.failed) return trial_fail_memory(trial);
    return trial_run(trial, &request) && keep_tokens(trial, &exam->passage);
}

bool check_load(Exam *exam, Trial *trial) {
    trial_show(trial, "loading");
    bool ok = encode_passage(exam, trial);
    uint64_t load_ns = trial->outcome.usage.load_ns;
    // A reply of no tokens costs nothing, and tells the context length.
    if (ok && !generate(trial, &exam->passage, MIN(exam->passage.count, 1), 0)) {
        exam->embeds = exam->engine == ENGINE_CPU && exam->passage.count && !trial->outcome.fault &&
                       strstr(trial->outcome.error.message, "embedding model");
        ok = exam->embeds && embed_lengths(exam, trial, NULL, 0);
    }
    if (!ok) {
        exam_add_failure(exam, "load", &trial->outcome, "");
        return false;
    }
    exam_add_load(exam, trial, load_ns);
    return true;
}

static void add_measurements(Exam *exam, json_t *measurements) {
    Buffer list = {0};
    const char *name;
    json_t *value;
    json_object_foreach(measurements, name, value) {
        buffer_printf(&list, "%s%s %.4g", list.size ? ", " : "", name, json_number_value(value));
    }
    exam_add(exam, "self_check", RESULT_PASS, "%s", buffer_slice(&list).data);
    exam_note(exam, list.failed ? NULL : json_pack("{sO}", "measurements", measurements));
    buffer_free(&list);
}

void check_self(Exam *exam, Trial *trial) {
    trial_show(trial, "self-check");
    Request request = request_new(OPERATION_CHECK, INPUT_TEXT);
    if (!trial_run(trial, &request)) {
        exam_add_failure(exam, "self_check", &trial->outcome, "");
        return;
    }
    Error ignored;
    json_t *measurements = json_parse(buffer_slice(&trial->outcome.text), &ignored);
    exam->passed_self_check = json_object_size(measurements);
    if (exam->passed_self_check)
        add_measurements(exam, measurements);
    else
        exam_add(exam, "self_check", RESULT_SKIP, "it does not fit the model's context");
    json_decref(measurements);
}

static bool logits_agree(const Exam *exam, const Buffer *warm, const Buffer *cold) {
    if (exam->engine == ENGINE_CPU || warm->size != cold->size || !cold->size)
        return slice_equal(buffer_slice(warm), buffer_slice(cold));
    return divergence_of((const float *)warm->data, (const float *)cold->data,
                         cold->size / sizeof(float)) <= MOST_PATH_DIVERGENCE;
}

const char *agreement_of(const Exam *exam) {
    return exam->engine == ENGINE_CPU ? "the same" : "matching";
}

bool run_warm_and_cold(Exam *exam, Trial *trial, const Tokens *tokens, size_t count, bool *agree) {
    Request request = request_new(OPERATION_LOGITS, INPUT_TOKENS);
    if (!trial_run_tokens(trial, &request, tokens, count)) return false;
    Buffer warm = trial->outcome.values;
    trial->outcome.values = (Buffer){0};
    request = request_new(OPERATION_LOGITS, INPUT_TOKENS);
    request.benchmark = true;
    bool ok = trial_run_tokens(trial, &request, tokens, count);
    *agree = logits_agree(exam, &warm, &trial->outcome.values);
    buffer_free(&warm);
    return ok;
}

// The cache that the steps leave must give the logits that a prefill of the same tokens does.
static void judge_decode(Exam *exam, Trial *trial, size_t prompt) {
    size_t steps = MAX(trial->outcome.tokens.count, 1) - 1;
    double speed = (double)steps / ((double)MAX(trial->outcome.usage.decode_ns, 1) / 1e9);
    Tokens history = {0};
    bool same = false;
    bool ok = (tokens_append(&history, exam->passage.ids, prompt) || trial_fail_memory(trial)) &&
              keep_tokens(trial, &history) &&
              run_warm_and_cold(exam, trial, &history, history.count, &same);
    tokens_free(&history);
    if (!ok) {
        exam_add_failure(exam, "decode", &trial->outcome, "after the steps: ");
        return;
    }
    exam_add(exam, "decode", same ? RESULT_PASS : RESULT_FAIL,
             "%zu steps at %.1f tokens/s; a prefill of the same tokens gives %s logits", steps,
             speed, same ? agreement_of(exam) : "other");
    exam_note(exam, json_pack("{s{sI sf}}", "measurements", "steps", (json_int_t)steps,
                              "tokens_per_second", speed));
}

void check_decode(Exam *exam, Trial *trial) {
    size_t prompt = MIN(DECODE_PROMPT, exam->passage.count);
    if (exam->context_length < prompt + 2) {
        exam_add(exam, "decode", RESULT_SKIP, "no step fits the context");
        return;
    }
    trial_show(trial, "decoding");
    // The first token comes from the prefill, and is no step.
    if (generate(trial, &exam->passage, prompt, 1 + DECODE_STEPS)) {
        judge_decode(exam, trial, prompt);
        return;
    }
    char when[32];
    snprintf(when, sizeof when, "at step %zu: ", trial->outcome.tokens.count);
    exam_add_failure(exam, "decode", &trial->outcome, when);
}
