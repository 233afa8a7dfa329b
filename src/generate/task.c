#include "generate/task.h"

#include "generate/self_check.h"

enum { MOST_GUESSES = 15 };

// 0 if the engine does not say.
static size_t cache_bytes(const Task *task) {
    Engine *engine = task->runtime->engine;
    return engine->limits.memory ? engine->foresee(engine, reply_tokens(task->reply)->count) : 0;
}

// The oldest reply runs whatever the budget, but this one would only be killed by the system.
static bool fits_machine(const Task *task, Error *error) {
    size_t bytes = cache_bytes(task), spare = task->runtime->engine->limits.spare_memory;
    return bytes <= spare ||
           FAIL(error, ERROR_CONTEXT,
                "the cache for %zu tokens needs %.1f GiB of memory, and this machine has %.1f GiB "
                "beside the model; shorten the prompt or the reply, or use a smaller model",
                reply_tokens(task->reply)->count, (double)bytes / GIB, (double)spare / GIB);
}

bool task_open(Task *task, Runtime *runtime, const Request *request, Error *error) {
    // Many may open between two steps, each with a schema to compile or a reply to replay.
    if (!runtime_enter(runtime, runtime->progress, error)) return false;
    Reply *reply = reply_open(runtime, request, error);
    if (!reply) return false;
    *task = (Task){
        .runtime = runtime,
        .request = request,
        .sink = runtime->sink,
        .reply = reply,
        .drafter = drafter_new(reply_tokens(reply)->count),
        .phase = PHASE_PREFILL,
        .is_conversation = json_array_size(request->messages) > 2 ||
                           prefix_cache_is_continued_by(runtime->prefixes, reply_tokens(reply)),
        // Else a stale row that ended one worker would pass as the first row of the next.
        .retraces = reply_is_replayed(reply),
        .may_recheck = !runtime->options.no_self_check && !request->benchmark,
    };
    if (fits_machine(task, error)) return true;
    reply_close(reply);
    return false;
}

static size_t prompt_count(const Task *task) {
    return reply_describe_start(task->reply).prompt_tokens;
}

void task_unseat(Task *task) {
    prefix_cache_store(task->runtime->prefixes, &task->context, prompt_count(task),
                       task->is_conversation);
}

void task_close(Task *task) {
    task_unseat(task);
    reply_close(task->reply);
    task->reply = NULL;
}

static void end(Task *task, const Event *last) {
    task->sink.emit(task->sink.user, last, false);
    task_close(task);
}

void task_fail(Task *task, const Error *error, FaultKind fault) {
    end(task, &(Event){.kind = EVENT_ERROR, .error = *error, .fault = fault});
}

static Progress progress_of(const Task *task) {
    if (task->phase != PHASE_PREFILL) return (Progress){.phase = task->phase};
    return (Progress){PHASE_PREFILL, .done = task->start,
                      .total = reply_tokens(task->reply)->count};
}

// Turns the runtime to this task, for all that reports through it.
static Runtime *enter(const Task *task) {
    Runtime *runtime = task->runtime;
    runtime->sink = task->sink;
    runtime->progress = progress_of(task);
    runtime->fault = FAULT_NONE;
    return runtime;
}

bool task_beat(const Task *task, uint32_t deadline) {
    Progress progress = progress_of(task);
    progress.deadline = deadline;
    return task->sink.progress(task->sink.user, progress);
}

void task_check_in(Task *task) {
    Error error;
    task->start = task->context.tokens.count;
    if (!runtime_enter(enter(task), progress_of(task), &error) || !fits_machine(task, &error))
        task_fail(task, &error, FAULT_NONE);
}

// The length at which its context gives the next row.
static size_t goal(const Task *task) {
    return reply_tokens(task->reply)->count - task->retraces;
}

// At least one token is always run, or there would be no logits to sample.
size_t task_reusable(const Task *task) {
    return task->request->benchmark && !task->has_started ? 0 : goal(task) - 1;
}

size_t task_backlog(const Task *task) {
    return goal(task) - task->context.tokens.count;
}

bool task_is_decoding(const Task *task) {
    return task->phase == PHASE_DECODE && task_backlog(task) == 1;
}

static void finish_if_over(Task *task) {
    if (!reply_is_over(task->reply)) return;
    Event done;
    Error error;
    if (!reply_finish(task->reply, &done, &error)) {
        task_fail(task, &error, FAULT_NONE);
        return;
    }
    task->is_conversation |=
        task->request->input == INPUT_MESSAGES && done.done.finish != FINISH_LENGTH;
    end(task, &done);
}

static bool announce(Task *task, Error *error) {
    if (task->has_started) return true;
    task->has_started = true;
    Event event = {.kind = EVENT_START, .start = reply_describe_start(task->reply)};
    event.start.cached_tokens = MIN(task->context.tokens.count, event.start.prompt_tokens);
    event.cache_bytes = cache_bytes(task);
    return runtime_emit(task->runtime, &event, false, error);
}

void task_seat(Task *task, const Claims *in_use) {
    Error error;
    if (prefix_cache_open(enter(task)->prefixes, in_use, reply_tokens(task->reply),
                          task_reusable(task), &task->context, &error) &&
        announce(task, &error))
        finish_if_over(task);
    else
        task_fail(task, &error, FAULT_NONE);
}

// A guess is of use only if the reply could go on after it.
static size_t most_guesses(const Task *task) {
    const Runtime *runtime = task->runtime;
    const Request *request = task->request;
    if (runtime->options.no_speculation || request->benchmark || !task_is_decoding(task)) return 0;
    size_t longest = runtime->engine->limits.context_length;
    if (request->max_tokens >= 0)
        longest = MIN(longest, prompt_count(task) + (size_t)request->max_tokens);
    return MIN(longest - MIN(longest, goal(task) + 1), MOST_GUESSES);
}

bool task_put_run(Task *task, size_t count, Wager *wager, Run *run, Error *error) {
    const Tokens *tokens = reply_tokens(task->reply);
    Tokens *held = &task->context.tokens;
    Token guesses[MOST_GUESSES];
    size_t most = wager->most_rows ? most_guesses(task) : 0;
    size_t guessed = most ? drafter_guess(&task->drafter, tokens, wager, guesses, most) : 0;
    size_t outputs = (count == task_backlog(task)) + guessed;
    task->start = held->count;
    if (!tokens_append(held, tokens->ids + task->start, count) ||
        !tokens_append(held, guesses, guessed)) {
        held->count = task->start;
        return FAIL_MEMORY(error);
    }
    *run = (Run){task->context.sequence, held->ids + task->start, count + guessed, outputs};
    return true;
}

void task_withdraw_run(Task *task) {
    context_keep(task->runtime, &task->context, task->start);
}

// Takes the row that follows the tokens in use. False if the outcome must wait for the settling.
static bool take_row(Task *task, const float *logits) {
    Runtime *runtime = enter(task);
    Error error;
    FaultKind fault = context_guard(runtime, &task->context, task->used - 1, logits, &error);
    bool is_wanted = !task->retraces;
    task->retraces = false;
    bool ok = !fault && (!is_wanted || reply_step(task->reply, logits, &task->event, &error));
    if (ok) task->phase = PHASE_DECODE;
    task->event.cache_bytes = cache_bytes(task);
    if (ok && is_wanted && task->may_recheck && reply_is_suspect(task->reply)) {
        task->outcome = TASK_SUSPECT;
        return false;
    }
    if (ok && (!is_wanted || runtime_emit(runtime, &task->event, true, &error))) return true;
    task->outcome = TASK_FAILED;
    task->event = (Event){.kind = EVENT_ERROR, .error = error, .fault = fault};
    return false;
}

// Whether the reply has just gone on by the token that was run next, and by no other.
static bool guessed_right(const Task *task) {
    const Tokens *tokens = reply_tokens(task->reply), *held = &task->context.tokens;
    return task->used < held->count && tokens->count == task->used + 1 &&
           tokens->ids[task->used] == held->ids[task->used] && !reply_is_over(task->reply);
}

// The rows after a wrong guess are never looked at, so plain decoding would have seen the same.
void task_take_rows(Task *task, const Run *run, const float *logits) {
    task->outcome = TASK_GOES_ON;
    task->used = task->context.tokens.count - run->outputs;
    for (bool goes_on = run->outputs; goes_on; logits += task->runtime->engine->limits.vocabulary) {
        task->used++;
        goes_on = take_row(task, logits) && guessed_right(task);
    }
    if (task->used < task->context.tokens.count)
        context_keep(task->runtime, &task->context, task->used);
    // The last token travels with DONE, so that no fault can come between them.
    if (task->outcome == TASK_GOES_ON) finish_if_over(task);
}

static void recheck(Task *task, bool *has_passed) {
    Runtime *runtime = enter(task);
    Error error;
    task->may_recheck = false;
    *has_passed = *has_passed || self_check(runtime, NULL, &error);
    if (*has_passed && runtime_emit(runtime, &task->event, true, &error))
        finish_if_over(task);
    else
        task_fail(task, &error, runtime->fault);
}

void task_settle(Task *task, bool *has_passed_check) {
    Event *held = &task->event;
    if (task->outcome == TASK_SUSPECT) recheck(task, has_passed_check);
    if (task->outcome != TASK_FAILED) return;
    if (held->fault)
        context_condemn(enter(task), &task->context, task->start, held->fault, &held->error);
    end(task, held);
}
