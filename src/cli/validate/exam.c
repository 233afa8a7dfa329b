#include "cli/validate/exam.h"

#include <stdio.h>
#include <stdlib.h>

void exam_add(Exam *exam, const char *check, Result result, const char *format, ...) {
    static const char *const names[] = {"pass", "fail", "skip"};
    va_list arguments;
    va_start(arguments, format);
    json_t *detail = json_vline(format, arguments);
    va_end(arguments);
    exam->failed |= result == RESULT_FAIL;
    exam->rows = json_push(exam->rows, json_pack("{ss ss so}", "check", check, "result",
                                                 names[result], "detail", detail));
}

void exam_note(Exam *exam, json_t *members) {
    json_t *row = json_array_get(exam->rows, json_array_size(exam->rows) - 1);
    if (json_object_update_new(row, members) == 0) return;
    json_decref(exam->rows);
    exam->rows = NULL;
}

// The worker ends its message with "first in layer 3, ffn_down", or with an op outside the layers.
static void note_culprit(Exam *exam, const char *message) {
    static const char marker[] = "first in ", in_layer[] = "layer ";
    const char *op = strstr(message, marker);
    if (!op) return;
    op += strlen(marker);
    json_t *culprit = json_object();
    if (slice_starts_with(slice_of(op), slice_of(in_layer))) {
        char *end;
        culprit = json_put(culprit, "layer", json_integer(strtol(op + strlen(in_layer), &end, 10)));
        op = end + strspn(end, ", ");
    }
    culprit = json_put(culprit, "op", json_line("%.*s", (int)strcspn(op, ";"), op));
    exam_note(exam, json_put(json_object(), "first_not_finite", culprit));
}

void exam_add_failure(Exam *exam, const char *check, const Outcome *outcome, const char *when) {
    const json_t *fault = outcome->fault;
    const char *message = fault ? text_member(fault, "message") : outcome->error.message;
    exam_add(exam, check, RESULT_FAIL, "%s%s", when, message);
    if (!fault) return;
    const char *kind = text_member(fault, "fault");
    exam_note(exam, json_pack("{ss ss}", "fault", kind, "phase", text_member(fault, "phase")));
    if (strcmp(kind, fault_name(FAULT_NOT_FINITE)) == 0) note_culprit(exam, message);
}

void exam_add_load(Exam *exam, const Trial *trial, uint64_t load_ns) {
    double seconds = (double)load_ns / 1e9;
    exam->context_length = trial->outcome.prompt.context_length;
    snprintf(exam->device, sizeof exam->device, "%s", trial->outcome.device);
    char device[64] = "", context[64] = "";
    if (exam->engine != ENGINE_CPU) snprintf(device, sizeof device, " (device: %s)", exam->device);
    if (exam->context_length)
        snprintf(context, sizeof context, ", with a context of %u tokens",
                 (unsigned)exam->context_length);
    exam_add(exam, "load", RESULT_PASS, "on the %s engine%s in %.1f s%s", engine_name(exam->engine),
             device, seconds, context);
    exam_note(exam, json_pack("{s{sf sI}}", "measurements", "seconds", seconds, "context_length",
                              (json_int_t)exam->context_length));
}

void exam_free(Exam *exam) {
    json_decref(exam->rows);
    tokens_free(&exam->passage);
    buffer_free(&exam->logits);
}
