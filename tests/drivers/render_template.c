// render_template         reads a JSON job from each line of stdin, and answers each with a line.
// render_template MODEL   prints the source of the model's chat template.
//
// A job has template, messages, variables, bos_token, eos_token, add_generation_prompt and date.
// Its answer has text, the marked [start, end) byte spans and CPU seconds, or else error and code.
#include <stdio.h>
#include <time.h>

#include "text/chat_template.h"

static json_t *marked_spans(const Buffer *marks) {
    json_t *spans = json_array();
    for (size_t start = 0, end = 0; start < marks->size; start = end) {
        while (end < marks->size && marks->data[end] == marks->data[start]) end++;
        if (marks->data[start])
            json_array_append_new(spans, json_pack("[II]", (json_int_t)start, (json_int_t)end));
    }
    return spans;
}

static json_t *answer(const json_t *job) {
    ChatInput input = {
        .messages = json_member(job, "messages"),
        .variables = json_member(job, "variables"),
        .bos_token = json_slice(json_member(job, "bos_token")),
        .eos_token = json_slice(json_member(job, "eos_token")),
        .add_generation_prompt = json_is_true(json_member(job, "add_generation_prompt")),
        .date = json_integer_value(json_member(job, "date")),
    };
    Error error;
    MarkedText out = {0};
    clock_t start = clock();
    ChatTemplate *template = chat_template_parse(json_slice(json_member(job, "template")), &error);
    bool rendered = template && chat_template_render(template, &input, &out, &error);
    double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    Slice text = buffer_slice(&out.text);
    json_t *result = rendered ? json_pack("{ss%sosf}", "text", text.data, text.size, "marked",
                                          marked_spans(&out.marks), "seconds", seconds)
                              : json_pack("{sssssf}", "error", error.message, "code",
                                          error_code_name(error.code), "seconds", seconds);
    marked_text_free(&out);
    chat_template_free(template);
    return result;
}

static bool answer_jobs(Error *error) {
    for (int first; (first = getchar()) != EOF;) {
        if (first == '\n') continue;
        ungetc(first, stdin);
        json_t *job = json_loadf(stdin, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, NULL);
        if (!job) return FAIL(error, ERROR_INVALID, "a job is not JSON");
        json_t *result = answer(job);
        json_decref(job);
        if (!result) return FAIL(error, ERROR_FAULT, "the text or the error is not UTF-8");
        json_dumpf(result, stdout, JSON_COMPACT);
        putchar('\n');
        json_decref(result);
    }
    return true;
}

static bool print_source(const char *path, Error *error) {
    Checkpoint *checkpoint = checkpoint_open(path, error);
    Buffer source = {0};
    bool found = checkpoint && chat_template_find(checkpoint, &source, error);
    if (found) fwrite(buffer_slice(&source).data, 1, source.size, stdout);
    buffer_free(&source);
    checkpoint_close(checkpoint);
    return found;
}

int main(int argc, char **argv) {
    Error error;
    if (argc > 1 ? print_source(argv[1], &error) : answer_jobs(&error)) return 0;
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
