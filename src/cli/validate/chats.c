// The checks of a variant that takes and gives only text. Each passes if the reply comes with no
// fault, and junk is one.
#include <stdio.h>

#include "cli/validate/exam.h"

enum { DECODE_TOKENS = 65, SHORT_REPLY = 16, ALWAYS_TRIED = 64, MOST_WORDS = 8192 };

#define QUESTION "Describe, in a few paragraphs, how a letter travels from one town to another."
#define SENTENCE "The village stands where two rivers meet, and boats bring it the post. "

// Takes over the text.
static bool chat(Trial *trial, Buffer *text, int32_t max_tokens) {
    Request request = request_new(OPERATION_GENERATE, INPUT_MESSAGES);
    request.messages = json_pack("[{ss ss}]", "role", "user", "content", buffer_slice(text).data);
    request.sampling.temperature = 0;
    request.max_tokens = max_tokens;
    request.benchmark = true;
    bool has_text = request.messages && !text->failed;
    buffer_free(text);
    if (has_text) return trial_run(trial, &request);
    request_free(&request);
    return trial_fail_memory(trial);
}

static bool ask(Trial *trial, int32_t max_tokens) {
    Buffer text = {0};
    buffer_append_text(&text, QUESTION);
    return chat(trial, &text, max_tokens);
}

bool check_chat_load(Exam *exam, Trial *trial) {
    trial_show(trial, "loading");
    bool ok = ask(trial, 0);
    if (ok)
        exam_add_load(exam, trial, trial->outcome.usage.load_ns);
    else
        exam_add_failure(exam, "load", &trial->outcome, "");
    return ok;
}

void check_chat_decode(Exam *exam, Trial *trial) {
    trial_show(trial, "decoding");
    if (!ask(trial, DECODE_TOKENS)) {
        exam_add_failure(exam, "decode", &trial->outcome, "");
        return;
    }
    const Usage *usage = &trial->outcome.usage;
    size_t steps = MAX(usage->reply_tokens, 1) - 1;
    double speed = (double)steps / ((double)MAX(usage->decode_ns, 1) / 1e9);
    exam_add(exam, "decode", steps ? RESULT_PASS : RESULT_FAIL, "%zu steps at %.1f tokens/s%s",
             steps, speed, steps ? ", and no junk in their text" : "; it has nothing to say");
    exam_note(exam, json_pack("{s{sI sf}}", "measurements", "steps", (json_int_t)steps,
                              "tokens_per_second", speed));
}

static bool send_words(Trial *trial, size_t words) {
    Buffer text = {0};
    for (size_t at = 0; words; at = (at + 1) % strlen(SENTENCE)) {
        buffer_append_byte(&text, SENTENCE[at]);
        words -= SENTENCE[at] == ' ';
    }
    return chat(trial, &text, SHORT_REPLY);
}

// The server's template and tokenizer are its own, so no exact length can be aimed at.
void check_chat_lengths(Exam *exam, Trial *trial, uint64_t deadline) {
    size_t passed = 0;
    const char *remark = "";
    for (size_t words = 1; words <= MOST_WORDS && !*remark; words *= 2) {
        trial_show(trial, "a prompt of %zu words", words);
        const Outcome *outcome = &trial->outcome;
        if (send_words(trial, words)) {
            passed = words;
            if (words >= ALWAYS_TRIED && uv_hrtime() + 3 * outcome->usage.total_ns > deadline)
                remark = "; no time for longer prompts";
        } else if (passed && !outcome->fault && outcome->error.code == ERROR_CONTEXT) {
            remark = "; the next is refused as too long";
        } else {
            char when[48];
            snprintf(when, sizeof when, "at a prompt of %zu words: ", words);
            exam_add_failure(exam, "lengths", outcome, when);
            return;
        }
    }
    exam_add(exam, "lengths", RESULT_PASS, "it answers prompts that double from 1 to %zu words%s",
             passed, remark);
}
