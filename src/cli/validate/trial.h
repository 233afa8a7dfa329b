// Requests to one variant, one at a time. Unlike a Session, which hides a fault by carrying on, a
// trial ends a request at its first fault and tells of it.
#pragma once

#include "cli/status.h"
#include "supervisor/supervisor.h"

// What came of a request. It lasts until the next one.
typedef struct {
    Start prompt; // only if it generated
    Usage usage;
    char device[32];
    Buffer text, values; // the latter holds floats
    Tokens tokens;       // encoded or generated

    bool failed;
    Error error;
    json_t *fault; // its entry in job_report, if the variant is to blame
} Outcome;

// It must not move while it is open.
typedef struct {
    uv_loop_t loop;
    uv_timer_t ticker;
    Supervisor *supervisor;
    const Model *model;
    uint32_t variant; // from 1
    Status *status;
    char work[80];
    bool waiting;
    Outcome outcome;
} Trial;

// `trial` holds its model, variant and status, and is otherwise zeroed.
bool trial_open(Trial *trial, const SupervisorSettings *settings, Error *error);
// Also ends the worker.
void trial_close(Trial *trial);

// Says what is going on, on standard error.
void trial_show(Trial *trial, const char *format, ...) PRINTF_LIKE(2, 3);
// Takes over the request, and fills the outcome.
bool trial_run(Trial *trial, Request *request);
// Likewise, with the first `count` of `tokens`, which repeat if need be, as the input.
bool trial_run_tokens(Trial *trial, Request *request, const Tokens *tokens, size_t count);
// Fails as a request would without memory.
bool trial_fail_memory(Trial *trial);
