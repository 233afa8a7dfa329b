#include "generate/context.h"

enum { RENDERED_ANEW = 8 };

bool context_open(Runtime *runtime, Context *context, Error *error) {
    *context = (Context){.sequence = runtime->engine->open(runtime->engine, NULL, error)};
    return context->sequence;
}

void context_close(Runtime *runtime, Context *context) {
    if (context->sequence) runtime->engine->close(runtime->engine, context->sequence);
    tokens_free(&context->tokens);
}

size_t context_rewind(Runtime *runtime, Context *context, const Tokens *tokens, size_t most) {
    size_t common = 0;
    most = MIN(most, MIN(tokens->count, context->tokens.count));
    while (common < most && context->tokens.ids[common] == tokens->ids[common]) common++;
    guard_forget(&runtime->guard);
    Engine *engine = runtime->engine;
    context->tokens.count = engine->keep(engine, context->sequence, common);
    if (engine->mark) {
        // A chat's next turn renders the last few tokens anew. And where this request has parted
        // from the last, as after a system prompt, the next may too.
        size_t turn = tokens->count - MIN(tokens->count, RENDERED_ANEW);
        if (common < turn) engine->mark(engine, context->sequence, common);
        engine->mark(engine, context->sequence, turn);
    }
    return context->tokens.count;
}

// Runs a batch once more with tracing, to say where its NaN came from.
static void name_culprit(Runtime *runtime, const Run *run, size_t start, Error *error) {
    Engine *engine = runtime->engine;
    Batch batch = {.runs = run, .run_count = 1, .trace = true};
    Error ignored;
    if (engine->keep(engine, run->sequence, start) == start &&
        engine->run(engine, &batch, &ignored) && batch.culprit[0])
        error_set(error, error->code, "%s, first in %s", error->message, batch.culprit);
}

static bool guard_outputs(Runtime *runtime, Context *context, const Run *run, const float *logits,
                          Error *error) {
    for (size_t i = run->count - run->outputs; i < run->count; i++) {
        runtime->fault = guard_check(&runtime->guard, logits, run->tokens[i], error);
        if (runtime->fault == FAULT_NOT_FINITE)
            name_culprit(runtime, run, context->tokens.count - run->count, error);
        if (runtime->fault) {
            context_rewind(runtime, context, &context->tokens, 0); // its state may be poisoned
            return false;
        }
        logits += runtime->engine->limits.vocabulary;
    }
    return true;
}

// Runs the next `count` of `tokens` as one batch, and returns the logits of the last `outputs`.
static bool run_batch(Runtime *runtime, Context *context, const Tokens *tokens, size_t count,
                      size_t outputs, const float **logits, Error *error) {
    size_t start = context->tokens.count;
    Progress progress = {.phase = runtime->progress.phase};
    if (progress.phase == PHASE_PREFILL)
        progress = (Progress){PHASE_PREFILL, .done = start, .total = tokens->count};
    if (!runtime_enter(runtime, progress, error)) return false;
    Run run = {context->sequence, tokens->ids + start, count, outputs};
    if (!tokens_append(&context->tokens, run.tokens, count)) return FAIL_MEMORY(error);
    Batch batch = {.runs = &run, .run_count = 1};
    if (!runtime->engine->run(runtime->engine, &batch, error)) {
        context->tokens.count = start;
        if (error->code == ERROR_FAULT) runtime->fault = FAULT_CRASH;
        return false;
    }
    *logits = batch.logits;
    return guard_outputs(runtime, context, &run, batch.logits, error);
}

// Runs tokens up to `end`, of which only the last `outputs` (0 or 1) need logits.
static bool prefill(Runtime *runtime, Context *context, const Tokens *tokens, size_t end,
                    size_t outputs, const float **logits, Error *error) {
    for (size_t left; (left = end - context->tokens.count);) {
        size_t count = MIN(left, runtime->engine->limits.batch_tokens);
        if (!run_batch(runtime, context, tokens, count, count == left ? outputs : 0, logits, error))
            return false;
    }
    return true;
}

const float *context_extend(Runtime *runtime, Context *context, const Tokens *tokens,
                            Error *error) {
    const float *logits = NULL;
    return prefill(runtime, context, tokens, tokens->count, 1, &logits, error) ? logits : NULL;
}

bool context_score(Runtime *runtime, Context *context, const Tokens *tokens, size_t first,
                   size_t step, float *logprobs, Error *error) {
    const EngineLimits *limits = &runtime->engine->limits;
    const float *logits = NULL;
    context_rewind(runtime, context, tokens, first - 1);
    if (!prefill(runtime, context, tokens, first - 1, 0, &logits, error)) return false;
    for (size_t next = first; next < tokens->count;) {
        size_t count = MIN(tokens->count - next, MIN(step, limits->batch_outputs));
        if (!run_batch(runtime, context, tokens, count, count, &logits, error)) return false;
        for (; count; count--, logits += limits->vocabulary)
            *logprobs++ = sampler_logprob(logits[tokens->ids[next++]],
                                          sampler_log_total(&runtime->sampler, logits));
    }
    return true;
}
