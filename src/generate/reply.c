#include "generate/reply.h"

#include "base/hash.h"
#include "base/utf8.h"
#include "generate/context.h"
#include "generate/outflow.h"
#include "generate/prompt.h"
#include "generate/self_check.h"

typedef struct {
    Runtime *runtime;
    const Request *request;
    Error *error;
    Sampling sampling;
    Prompt prompt; // its tokens grow into the whole history
    size_t prompt_count;
    Outflow outflow;

    uint32_t count;   // tokens that the client has had
    Slice owed;       // text that is in the reply already, and that the next token must start with
    bool drops_space; // the next text starts a chat reply, before which SentencePiece puts a space
    bool has_text, saw_stop_token, rechecked;
} Reply;

// Adds a token to the reply, and fills in what its event says about text.
static bool accept(Reply *reply, Token token, Event *event) {
    const Tokenizer *tokenizer = reply->runtime->tokenizer;
    bool is_stop = tokenizer_is_stop(tokenizer, token);
    Slice written = tokenizer_piece(tokenizer, token);
    if (is_stop || tokenizer_is_control(tokenizer, token)) written.size = 0;
    written = slice_from(written, MIN(reply->owed.size, written.size));
    event->token.is_echo = reply->owed.size && !written.size;
    reply->owed.size = 0;
    if (written.size && reply->drops_space) {
        written = slice_from(written, written.data[0] == ' ');
        reply->drops_space = false;
    }
    reply->has_text |= written.size;
    reply->saw_stop_token = is_stop && !reply->request->benchmark;
    event->token.written = written;
    event->text = outflow_write(&reply->outflow, written);
    return (tokens_push(&reply->prompt.tokens, token) && !outflow_failed(&reply->outflow)) ||
           FAIL_MEMORY(reply->error);
}

// Takes over text that another tokenizer wrote. It may end in the middle of one of our tokens, so
// the last token is taken back, and the model chooses among those that start with its text.
static bool inherit(Reply *reply, Slice text) {
    Runtime *runtime = reply->runtime;
    Tokens *tokens = &reply->prompt.tokens;
    text.size = utf8_finished_size(text);
    if (!text.size) return true;
    if (!prompt_append_plain(runtime, text, !reply->drops_space, tokens, reply->error))
        return false;
    outflow_write(&reply->outflow, text);
    reply->has_text = true;
    reply->drops_space = false;
    Slice last = tokenizer_piece(runtime->tokenizer, tokens->ids[tokens->count - 1]);
    if (tokens->count > reply->prompt_count && last.size && slice_ends_with(text, last)) {
        reply->owed = last;
        tokens->count--;
    }
    return true;
}

// Brings the reply to where it was, silently.
static bool resume(Reply *reply, uint64_t fingerprint) {
    const Resume *before = &reply->request->resume;
    bool same = before->fingerprint == fingerprint;
    if (!same && before->fingerprint && reply->request->input == INPUT_TOKENS)
        return FAIL(reply->error, ERROR_UNSUPPORTED,
                    "the prompt's token ids belong to another variant's tokenizer");
    reply->count = before->count;
    if (!inherit(reply, (Slice){before->text.data, same ? before->inherited : before->text.size}))
        return false;
    for (size_t i = 0; same && i < before->tokens.count; i++)
        if (!accept(reply, before->tokens.ids[i], &(Event){0})) return false;
    return true;
}

static bool begin(Reply *reply) {
    Runtime *runtime = reply->runtime;
    const Request *request = reply->request;
    const Tokens *tokens = &reply->prompt.tokens;
    if (!outflow_init(&reply->outflow, request->stop)) return FAIL_MEMORY(reply->error);
    if (!prompt_fit(runtime, request, &reply->prompt, reply->error)) return false;
    reply->prompt_count = tokens->count;
    const TokenizerInfo *info = tokenizer_info(runtime->tokenizer);
    reply->drops_space = info->adds_space && request->input == INPUT_MESSAGES;
    uint64_t fingerprint =
        hash_bytes(info->fingerprint, tokens->ids, tokens->count * sizeof *tokens->ids) | 1;
    if (!resume(reply, fingerprint) || !prompt_check_ids(runtime, tokens, reply->error))
        return false;
    // At least one token is always run, or there would be no logits to sample.
    size_t cached = context_rewind(runtime, &runtime->context, tokens,
                                   request->benchmark ? 0 : tokens->count - 1);
    Event event = {.kind = EVENT_START};
    event.start = (Start){
        .prompt_tokens = reply->prompt_count,
        .cached_tokens = MIN(cached, reply->prompt_count),
        .dropped_messages = reply->prompt.dropped_messages,
        .context_length = runtime->engine->limits.context_length,
        .fingerprint = fingerprint,
    };
    return runtime_emit(runtime, &event, false, reply->error);
}

static bool is_stopped(const Reply *reply) {
    return reply->saw_stop_token || reply->outflow.stopped;
}

static bool is_over(const Reply *reply) {
    int32_t limit = reply->request->max_tokens;
    // A prompt that fills the context still has logits, and so gets one token.
    size_t room = MAX(reply->runtime->engine->limits.context_length, reply->prompt_count + 1);
    return is_stopped(reply) || (limit >= 0 && reply->count >= (uint32_t)limit) ||
           reply->prompt.tokens.count >= room;
}

static Token choose(Reply *reply, const float *raw) {
    Runtime *runtime = reply->runtime;
    History history = {reply->prompt.tokens.ids, reply->prompt.tokens.count, reply->prompt_count};
    float *logits = sampler_prepare(&runtime->sampler, &reply->sampling, raw, history);
    for (Token id = 0; reply->owed.size && (size_t)id < runtime->sampler.vocabulary; id++)
        if (tokenizer_is_control(runtime->tokenizer, id) ||
            !slice_starts_with(tokenizer_piece(runtime->tokenizer, id), reply->owed))
            logits[id] = -INFINITY;
    // An echo does not count as a token, so it must not share its draw with the next one.
    uint64_t index = (uint64_t)reply->count << 1 | (reply->owed.size > 0);
    return sampler_pick(&runtime->sampler, &reply->sampling,
                        hash_number(reply->request->seed, index));
}

static void describe(Reply *reply, const float *logits, Token token, Sampled *out) {
    const Tokenizer *tokenizer = reply->runtime->tokenizer;
    Sampler *sampler = &reply->runtime->sampler;
    out->chosen = (Candidate){.id = token, .piece = tokenizer_piece(tokenizer, token)};
    if (!reply->request->logprobs) return;
    double total = sampler_log_total(sampler, logits);
    out->chosen.logprob = sampler_logprob(logits[token], total);
    out->top_count = MIN(reply->request->top_logprobs, sampler->vocabulary);
    const Ranked *top = sampler_rank(sampler, logits, out->top_count);
    for (uint32_t i = 0; i < out->top_count; i++)
        out->top[i] = (Candidate){top[i].id, sampler_logprob(top[i].logit, total),
                                  tokenizer_piece(tokenizer, top[i].id)};
}

// An empty reply or a long cycle proves nothing, but a variant that has gone bad often shows so.
static bool recheck_on_suspicion(Reply *reply) {
    const Tokens *tokens = &reply->prompt.tokens;
    if (reply->rechecked || reply->runtime->options.no_self_check || reply->request->benchmark)
        return true;
    reply->rechecked =
        (reply->saw_stop_token && !reply->has_text) ||
        ends_in_cycle(tokens->ids + reply->prompt_count, tokens->count - reply->prompt_count);
    return !reply->rechecked || self_check(reply->runtime, NULL, reply->error);
}

static bool write_token(Reply *reply) {
    Runtime *runtime = reply->runtime;
    const float *logits =
        context_extend(runtime, &runtime->context, &reply->prompt.tokens, reply->error);
    if (!logits) return false;
    Token token = choose(reply, logits);
    Event event = {.kind = EVENT_TOKEN};
    describe(reply, logits, token, &event.token);
    if (!accept(reply, token, &event) || !recheck_on_suspicion(reply)) return false;
    reply->count += !event.token.is_echo;
    runtime->progress = (Progress){.phase = PHASE_DECODE};
    // The last token travels with DONE, so that no fault can come between them.
    return runtime_emit(runtime, &event, is_over(reply), reply->error);
}

bool reply_generate(Runtime *runtime, const Request *request, Error *error) {
    Reply reply = {.runtime = runtime, .request = request, .error = error};
    reply.sampling = sampling_resolve(&request->sampling, &runtime->model_sampling);
    bool ok = begin(&reply);
    while (ok && !is_over(&reply)) ok = write_token(&reply);
    if (ok) {
        Event event = {.kind = EVENT_DONE, .text = outflow_finish(&reply.outflow)};
        event.done.finish = is_stopped(&reply) ? FINISH_STOP : FINISH_LENGTH;
        ok = !outflow_failed(&reply.outflow) || FAIL_MEMORY(error);
        if (ok) runtime->sink.emit(runtime->sink.user, &event, false);
    }
    outflow_free(&reply.outflow);
    tokens_free(&reply.prompt.tokens);
    return ok;
}
