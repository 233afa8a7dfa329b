#include "cli/validate/trial.h"

#include <stdio.h>

#include "cli/validate/findings.h"

enum { TICK_MS = 100 };

static void show(Trial *trial) {
    status_show(trial->status, "variant %u of %zu: %s", (unsigned)trial->variant,
                trial->model->variant_count, trial->work);
}

static void on_tick(uv_timer_t *ticker) {
    show(ticker->data);
}

void trial_show(Trial *trial, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(trial->work, sizeof trial->work, format, arguments);
    va_end(arguments);
    show(trial);
}

static void clear(Outcome *outcome) {
    buffer_free(&outcome->text);
    buffer_free(&outcome->values);
    tokens_free(&outcome->tokens);
    json_decref(outcome->fault);
    *outcome = (Outcome){0};
}

bool trial_open(Trial *trial, const SupervisorSettings *settings, Error *error) {
    int status = uv_loop_init(&trial->loop);
    if (status < 0) return FAIL(error, ERROR_SYSTEM, "cannot start: %s", uv_strerror(status));
    uv_timer_init(&trial->loop, &trial->ticker);
    trial->ticker.data = trial;
    uv_timer_start(&trial->ticker, on_tick, TICK_MS, TICK_MS);
    trial->supervisor = supervisor_create(&trial->loop, settings, error);
    if (!trial->supervisor) trial_close(trial);
    return trial->supervisor;
}

void trial_close(Trial *trial) {
    if (trial->supervisor) supervisor_close(trial->supervisor);
    uv_close((uv_handle_t *)&trial->ticker, NULL);
    uv_run(&trial->loop, UV_RUN_DEFAULT);
    uv_loop_close(&trial->loop);
    clear(&trial->outcome);
}

bool trial_fail_memory(Trial *trial) {
    trial->outcome.failed = true;
    return FAIL_MEMORY(&trial->outcome.error);
}

static bool keep(Outcome *outcome, const Event *event) {
    if (event->kind == EVENT_START) outcome->prompt = event->start;
    if (event->kind == EVENT_TOKEN) return tokens_push(&outcome->tokens, event->token.chosen.id);
    if (event->kind != EVENT_DONE) return true;
    const Done *done = &event->done;
    outcome->usage = done->usage;
    buffer_append_slice(&outcome->text, event->text);
    buffer_append(&outcome->values, done->values, done->value_count * sizeof *done->values);
    return !outcome->text.failed && !outcome->values.failed &&
           tokens_append(&outcome->tokens, done->tokens, done->token_count);
}

static void on_event(void *user, Job *job, const Event *event) {
    Trial *trial = user;
    Outcome *outcome = &trial->outcome;
    json_t *report = job_report(job);
    outcome->fault = json_incref(json_array_get(json_object_get(report, "faults"), 0));
    outcome->failed = outcome->fault || event->kind == EVENT_ERROR;
    if (event->kind == EVENT_ERROR) outcome->error = event->error;
    if (!report || !keep(outcome, event)) trial_fail_memory(trial);
    const json_t *served = json_array_get(json_object_get(report, "variants"), 0);
    snprintf(outcome->device, sizeof outcome->device, "%s", text_member(served, "device"));
    json_decref(report);
    if (event->kind == EVENT_NOTICE && !outcome->failed)
        status_notice(trial->status, "%.*s", (int)event->text.size, event->text.data);
    bool has_ended = event->kind == EVENT_DONE || event->kind == EVENT_ERROR;
    if (outcome->failed && !has_ended) job_cancel(job);
    trial->waiting = !outcome->failed && !has_ended;
    if (!trial->waiting) uv_stop(&trial->loop);
}

bool trial_run(Trial *trial, Request *request) {
    Outcome *outcome = &trial->outcome;
    clear(outcome);
    uv_update_time(&trial->loop); // it stands still between requests
    request->variant = trial->variant;
    trial->waiting = supervisor_submit(trial->supervisor, trial->model, request, on_event, trial,
                                       &outcome->error);
    outcome->failed = !trial->waiting;
    while (trial->waiting) uv_run(&trial->loop, UV_RUN_DEFAULT);
    return !outcome->failed;
}

bool trial_run_tokens(Trial *trial, Request *request, const Tokens *tokens, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (tokens_push(&request->tokens, tokens->ids[i % tokens->count])) continue;
        request_free(request);
        clear(&trial->outcome);
        return trial_fail_memory(trial);
    }
    return trial_run(trial, request);
}
