#include "generate/reply.h"

#include "base/ascii.h"
#include "base/hash.h"
#include "generate/context.h"
#include "generate/outlet.h"
#include "generate/prompt.h"
#include "generate/self_check.h"

enum { LONGEST_WORD = 16 }; // in tokens, for text that has no spaces

typedef struct {
    Runtime *runtime;
    const Request *request;
    Error *error;
    Sampling sampling;
    Prompt prompt; // its tokens grow into the whole history
    size_t prompt_count;
    ReplyParser parser;
    Outlet outlet;

    uint32_t count;   // tokens that the client has had
    Buffer owed;      // text that is in the reply already, and that the next tokens must spell
    bool drops_space; // the next text starts a chat reply, before which SentencePiece puts a space
    bool is_replayed; // another worker sampled its last token
    bool has_text, saw_stop_token, rechecked;
} Reply;

// What a token adds to a reply.
static Slice text_of(const Tokenizer *tokenizer, Token token) {
    bool is_silent = tokenizer_is_stop(tokenizer, token) || tokenizer_is_control(tokenizer, token);
    return is_silent ? slice_of("") : tokenizer_piece(tokenizer, token);
}

static bool spells_owed(const Reply *reply, Token token) {
    Slice text = text_of(reply->runtime->tokenizer, token), owed = buffer_slice(&reply->owed);
    return text.size && (slice_starts_with(text, owed) || slice_starts_with(owed, text));
}

// A vocabulary that lacks some bytes may have no token for what is left of a word.
static bool escape_dead_end(Reply *reply) {
    if (!reply->owed.size) return true;
    for (Token id = 0; (size_t)id < reply->runtime->sampler.vocabulary; id++)
        if (spells_owed(reply, id)) return true;
    bool ok = prompt_append_plain(reply->runtime, buffer_slice(&reply->owed), true,
                                  &reply->prompt.tokens, reply->error);
    buffer_free(&reply->owed);
    return ok;
}

static bool release(Reply *reply, ReplyText text, Event *event) {
    return (outlet_write(&reply->outlet, text, event) && !reply_parser_failed(&reply->parser)) ||
           FAIL_MEMORY(reply->error);
}

// Adds a token to the reply, and fills in what its event says about text.
static bool accept(Reply *reply, Token token, Event *event) {
    const Tokenizer *tokenizer = reply->runtime->tokenizer;
    Slice written = text_of(tokenizer, token);
    size_t repeated = MIN(reply->owed.size, written.size);
    buffer_drop_front(&reply->owed, repeated);
    written = slice_from(written, repeated);
    event->token.is_echo = repeated && !written.size;
    if (written.size && reply->drops_space) {
        written = slice_from(written, written.data[0] == ' ');
        reply->drops_space = false;
    }
    ReplyText text = tokenizer_is_control(tokenizer, token)
                         ? reply_parser_control(&reply->parser, tokenizer_piece(tokenizer, token))
                         : reply_parser_text(&reply->parser, written);
    reply->has_text |= written.size;
    reply->saw_stop_token = tokenizer_is_stop(tokenizer, token) && !reply->request->benchmark;
    if (!tokens_push(&reply->prompt.tokens, token)) return FAIL_MEMORY(reply->error);
    return release(reply, text, event) && escape_dead_end(reply);
}

// Half a word is not split as the whole word would be, and a model has never seen it so. The last
// word is therefore taken back, for the model to spell again in tokens of its own choice.
static bool take_back_word(Reply *reply, size_t text_start) {
    const Tokenizer *tokenizer = reply->runtime->tokenizer;
    Tokens *tokens = &reply->prompt.tokens;
    size_t end = tokens->count;
    bool after_space = false;
    while (tokens->count > text_start && end - tokens->count < LONGEST_WORD) {
        Slice text = text_of(tokenizer, tokens->ids[tokens->count - 1]);
        if (!text.size || (after_space && !ascii_is_space(text.data[text.size - 1]))) break;
        after_space = ascii_is_space(text.data[0]);
        tokens->count--;
    }
    for (size_t i = tokens->count; i < end; i++)
        buffer_append_slice(&reply->owed, text_of(tokenizer, tokens->ids[i]));
    return reply->owed.failed ? FAIL_MEMORY(reply->error) : escape_dead_end(reply);
}

// Appends text that this model did not write, after the markers that lead to its section.
static bool dictate(Reply *reply, Slice markers, Slice text, bool is_last) {
    Runtime *runtime = reply->runtime;
    Tokens *tokens = &reply->prompt.tokens;
    bool continues = !reply->drops_space;
    reply->drops_space = false;
    if (!tokenizer_encode(runtime->tokenizer, markers, (EncodeOptions){.continues = continues},
                          tokens, reply->error))
        return false;
    size_t start = tokens->count;
    return prompt_append_plain(runtime, text, continues || markers.size, tokens, reply->error) &&
           (!is_last || take_back_word(reply, start));
}

// Puts a reply into this model's own syntax. One that is not to think never sees the thought.
static bool restate(Reply *reply, ReplyText text) {
    Syntax syntax = reply->parser.syntax;
    Opening opening = reply->prompt.opening;
    bool takes_thought = text.thinking.size && syntax_takes_thought(syntax, opening);
    bool in_thought = takes_thought && !text.answer.size;
    reply_parser_inherit(&reply->parser, text, in_thought);
    reply->has_text = in_thought || text.answer.size;
    if (takes_thought &&
        !dictate(reply, syntax_to_thought(syntax, opening), text.thinking, in_thought))
        return false;
    Slice markers = syntax_to_answer(syntax, takes_thought ? OPENING_THOUGHT : opening);
    return !text.answer.size || dictate(reply, markers, text.answer, true);
}

// Takes over text that another tokenizer wrote.
static bool inherit(Reply *reply, ReplyText written) {
    Buffer thinking = {0}, answer = {0};
    resume_settled_text(written.thinking, &thinking);
    resume_settled_text(written.answer, &answer);
    ReplyText text = {buffer_slice(&thinking), buffer_slice(&answer)};
    bool ok = (!(thinking.failed || answer.failed) || FAIL_MEMORY(reply->error)) &&
              restate(reply, text) && release(reply, text, &(Event){.kind = EVENT_TOKEN});
    buffer_free(&thinking);
    buffer_free(&answer);
    return ok;
}

// Brings the reply to where it was, silently.
static bool resume(Reply *reply, uint64_t fingerprint) {
    const Resume *before = &reply->request->resume;
    bool same = before->fingerprint == fingerprint;
    if (!same && before->fingerprint && reply->request->input == INPUT_TOKENS)
        return FAIL(reply->error, ERROR_UNSUPPORTED,
                    "the prompt's token ids belong to another variant's tokenizer");
    reply->count = before->count;
    reply->is_replayed = same && before->tokens.count;
    ReplyText written = {
        {before->thinking.data, same ? before->inherited_thinking : before->thinking.size},
        {before->text.data, same ? before->inherited : before->text.size},
    };
    if (!inherit(reply, written)) return false;
    for (size_t i = 0; reply->is_replayed && i < before->tokens.count; i++)
        if (!accept(reply, before->tokens.ids[i], &(Event){.kind = EVENT_TOKEN})) return false;
    return true;
}

static bool begin(Reply *reply) {
    Runtime *runtime = reply->runtime;
    const Request *request = reply->request;
    const Tokens *tokens = &reply->prompt.tokens;
    if (!outlet_init(&reply->outlet, request->stop)) return FAIL_MEMORY(reply->error);
    if (!prompt_fit(runtime, request, &reply->prompt, reply->error)) return false;
    reply->prompt_count = tokens->count;
    reply->parser = reply_parser_new(
        request->input == INPUT_MESSAGES ? runtime->syntax : SYNTAX_NONE, reply->prompt.opening);
    const TokenizerInfo *info = tokenizer_info(runtime->tokenizer);
    reply->drops_space = info->adds_space && request->input == INPUT_MESSAGES;
    uint64_t fingerprint =
        hash_bytes(info->fingerprint, tokens->ids, tokens->count * sizeof *tokens->ids) | 1;
    if (!resume(reply, fingerprint) || !prompt_check_ids(runtime, tokens, reply->error))
        return false;
    // At least one token is always run, or there would be no logits to sample.
    size_t reusable = request->benchmark ? 0 : tokens->count - 1 - reply->is_replayed;
    size_t cached = context_rewind(runtime, &runtime->context, tokens, reusable);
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
    return reply->saw_stop_token || reply->outlet.answer.stopped;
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
        if (!spells_owed(reply, id)) logits[id] = -INFINITY;
    // An echo does not count as a token, so it must not share its draw with the next one.
    uint64_t index = (uint64_t)reply->owed.size << 32 | reply->count;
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

// Shows the guard the row that the last token came from. Without it, a stale row that ended one
// worker would pass as the first row of the next.
static bool retrace(Reply *reply) {
    Runtime *runtime = reply->runtime;
    Tokens earlier = reply->prompt.tokens;
    earlier.count--;
    if (!context_extend(runtime, &runtime->context, &earlier, reply->error)) return false;
    runtime->progress = (Progress){.phase = PHASE_DECODE};
    return true;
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
    if (ok && reply.is_replayed && !is_over(&reply)) ok = retrace(&reply);
    while (ok && !is_over(&reply)) ok = write_token(&reply);
    if (ok) {
        Event event = {.kind = EVENT_DONE};
        ok = release(&reply, reply_parser_finish(&reply.parser), &event);
        event.done.finish = is_stopped(&reply) ? FINISH_STOP : FINISH_LENGTH;
        if (ok) runtime->sink.emit(runtime->sink.user, &event, false);
    }
    buffer_free(&reply.owed);
    reply_parser_free(&reply.parser);
    outlet_free(&reply.outlet);
    tokens_free(&reply.prompt.tokens);
    return ok;
}
