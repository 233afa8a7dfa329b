#include "generate/self_check.h"

#include "generate/context.h"
#include "generate/prompt.h"

#define INSTRUCTION "Repeat this text exactly:\n\n"
#define PASSAGE                                                                                  \
    "On Tuesday, Marta carried 47 green lanterns past the old harbour, while a quiet violinist " \
    "counted copper spoons under the bridge and forgot his purple umbrella."

enum {
    MOST_WORK = 300,   // tokens run, over both paths
    FEWEST_SCORED = 8, // with less room than this, nothing can be judged
    UNSCORED = 2,      // a sound model may open its answer in other words
};
#define MOST_COPY_LOSS 1.0 // nats for each token
#define MOST_PATH_GAP 0.5  // nats, on any one token

typedef struct {
    Tokens tokens;
    size_t first; // of the scored tokens
    bool is_chat;
} Exchange;

static bool encode_question(Runtime *runtime, Slice passage, Exchange *exchange, Error *error) {
    Request request =
        request_new(OPERATION_ENCODE, exchange->is_chat ? INPUT_MESSAGES : INPUT_TEXT);
    buffer_printf(&request.text, INSTRUCTION "%.*s%s", (int)passage.size, passage.data,
                  exchange->is_chat ? "" : "\n\n");
    request.messages = json_pack("[{ssss}]", "role", "user", "content", request.text.data);
    request.variables = json_pack("{sb}", "enable_thinking", false);
    Prompt prompt = {0};
    bool ok =
        request.messages ? prompt_encode(runtime, &request, &prompt, error) : FAIL_MEMORY(error);
    request_free(&request);
    tokens_free(&exchange->tokens);
    exchange->tokens = prompt.tokens;
    exchange->first = prompt.tokens.count + UNSCORED;
    return ok &&
           prompt_append_plain(runtime, passage, !exchange->is_chat, &exchange->tokens, error) &&
           prompt_check_ids(runtime, &exchange->tokens, error);
}

// Drops words from the passage until the exchange fits the budget and the model's context.
static bool compose(Runtime *runtime, Exchange *exchange, Error *error) {
    for (Slice passage = slice_of(PASSAGE); passage.size;) {
        if (!encode_question(runtime, passage, exchange, error)) return false;
        size_t count = exchange->tokens.count;
        if (count < exchange->first + FEWEST_SCORED) break;
        if (2 * count - exchange->first <= MOST_WORK &&
            count <= runtime->engine->limits.longest_context)
            return true;
        while (passage.size && passage.data[--passage.size] != ' ') continue;
    }
    return FAIL(error, ERROR_CONTEXT, "the self-check does not fit the model's context");
}

static bool measure(Runtime *runtime, const Exchange *exchange, double *loss, double *gap,
                    Error *error) {
    float together[MOST_WORK], singly[MOST_WORK];
    const Tokens *tokens = &exchange->tokens;
    Context context;
    bool ok =
        context_open(runtime, &context, error) &&
        context_score(runtime, &context, tokens, exchange->first, SIZE_MAX, together, error) &&
        context_score(runtime, &context, tokens, exchange->first, 1, singly, error);
    context_close(runtime, &context);
    guard_forget(&runtime->guard);
    size_t count = tokens->count - exchange->first;
    *loss = *gap = 0;
    for (size_t i = 0; ok && i < count; i++) {
        *loss -= MIN(together[i], singly[i]) / (double)count;
        *gap = MAX(*gap, fabsf(together[i] - singly[i]));
    }
    return ok;
}

static bool judge(Runtime *runtime, const Exchange *exchange, Buffer *report, Error *error) {
    double loss, gap;
    if (!measure(runtime, exchange, &loss, &gap, error)) return false;
    if (report)
        buffer_printf(report, "{\"copy_loss\":%.6g,\"path_gap\":%.6g,\"tokens\":%zu}", loss, gap,
                      2 * exchange->tokens.count - exchange->first);
    if (loss <= MOST_COPY_LOSS && gap <= MOST_PATH_GAP) return true;
    runtime->fault = FAULT_SELF_CHECK;
    if (gap > MOST_PATH_GAP)
        return FAIL(error, ERROR_FAULT,
                    "it failed the self-check: its prefill and one-token paths differ by %.2f nats",
                    gap);
    return FAIL(error, ERROR_FAULT,
                "it failed the self-check: copying a passage cost %.2f nats a token, and a sound "
                "model needs under %.2f",
                loss, MOST_COPY_LOSS);
}

bool self_check(Runtime *runtime, Buffer *report, Error *error) {
    if (!runtime_enter(runtime, (Progress){.phase = PHASE_CHECK}, error)) return false;
    // A template that is missing, broken or too long is no fault of the device.
    Exchange exchange = {.is_chat = true};
    bool composed = compose(runtime, &exchange, error);
    if (!composed) {
        exchange.is_chat = false;
        composed = compose(runtime, &exchange, error);
    }
    bool ok = composed ? judge(runtime, &exchange, report, error) : error->code == ERROR_CONTEXT;
    tokens_free(&exchange.tokens);
    return ok;
}
