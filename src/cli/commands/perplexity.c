// The method is llama-perplexity's, down to which tokens count, so that figures compare.
#include <math.h>

#include "cli/command.h"
#include "cli/input.h"
#include "cli/obtain.h"
#include "cli/output.h"
#include "cli/session.h"

enum { DEFAULT_WINDOW = 512 };

typedef struct {
    Tokens tokens;
    Token bos; // or NO_TOKEN
    size_t window;
} Text;

// Of the scored tokens' negative log-probabilities.
typedef struct {
    size_t count;
    double sum, sum_of_squares;
} Losses;

static bool encode_file(Session *session, const char *path, Text *text, Error *error) {
    Buffer bytes = {0};
    bool ok = input_read(path, &bytes, error) && input_convert_utf16(&bytes, error);
    Slice content = buffer_slice(&bytes);
    if (slice_ends_with(content, slice_of("\n"))) content.size--;
    Tokens prefix = {0};
    ok = ok && session_encode(session, slice_of(""), true, &prefix, error) &&
         session_encode(session, content, true, &text->tokens, error);
    text->bos = prefix.count ? prefix.ids[0] : NO_TOKEN;
    uint32_t context_length = session_context_length(session);
    if (context_length) text->window = MIN(text->window, context_length);
    tokens_free(&prefix);
    buffer_free(&bytes);
    return ok;
}

static bool fit_window(Session *session, const char *path, Text *text, Error *error) {
    size_t count = text->tokens.count;
    if (count < 2)
        return FAIL(error, ERROR_INVALID, "%s: too short to score; it needs two tokens or more",
                    path);
    if (text->window < 2)
        return FAIL(error, ERROR_INVALID, "a window needs two tokens or more; raise --ctx-len");
    if (count < text->window)
        status_notice(session_status(session),
                      "the text is shorter than a window of %zu, so its %zu tokens are the window",
                      text->window, count);
    text->window = MIN(text->window, count);
    return true;
}

static bool on_scored(void *user, const Event *event, Error *error) {
    Losses *losses = user;
    for (size_t i = 0; event->kind == EVENT_DONE && i < event->done.value_count; i++) {
        double loss = -event->done.values[i];
        if (!isfinite(loss))
            return FAIL(error, ERROR_FAULT, "the model gave a score that is not a finite number");
        losses->count++;
        losses->sum += loss;
        losses->sum_of_squares += loss * loss;
    }
    return true;
}

static bool score_window(Session *session, const Text *text, size_t index, Losses *losses,
                         Error *error) {
    Request request = request_new(OPERATION_SCORE, INPUT_TOKENS);
    if (!tokens_append(&request.tokens, text->tokens.ids + index * text->window, text->window))
        return FAIL_MEMORY(error);
    if (text->bos != NO_TOKEN) request.tokens.ids[0] = text->bos;
    request.add_bos = false;
    request.first_scored = (uint32_t)MIN(text->window / 2 + 1, text->window - 1);
    return session_run(session, &request, on_scored, losses, error);
}

static double perplexity_of(const Losses *losses) {
    return exp(losses->sum / (double)losses->count);
}

// One standard error of the mean loss, carried through the exponential.
static double uncertainty_of(const Losses *losses) {
    double count = (double)losses->count, mean = losses->sum / count;
    double variance = losses->sum_of_squares / count - mean * mean;
    return count > 1 && variance > 0 ? perplexity_of(losses) * sqrt(variance / (count - 1)) : 0;
}

static bool score_text(Session *session, const Text *text, bool as_json, Error *error) {
    size_t windows = text->tokens.count / text->window;
    Losses losses = {0};
    session_describe_work(session, "window 1 of %zu", windows);
    for (size_t i = 0; i < windows; i++) {
        if (!score_window(session, text, i, &losses, error)) return false;
        session_describe_work(session, "window %zu of %zu; perplexity so far %.4f", i + 2, windows,
                              perplexity_of(&losses));
    }
    status_rest(session_status(session));
    double perplexity = perplexity_of(&losses), uncertainty = uncertainty_of(&losses);
    if (!isfinite(perplexity + uncertainty))
        return FAIL(error, ERROR_FAULT,
                    "the perplexity is too large to state; the model is broken");
    if (as_json)
        return print_json(json_pack("{so sf sf sI sI sI sI}", "model",
                                    json_text(slice_of(session_model_name(session))), "perplexity",
                                    perplexity, "uncertainty", uncertainty, "tokens",
                                    (json_int_t)text->tokens.count, "scored_tokens",
                                    (json_int_t)losses.count, "windows", (json_int_t)windows,
                                    "context_length", (json_int_t)text->window),
                          error);
    printf("perplexity %.4f +/- %.4f (%zu tokens scored, in windows of %zu)\n", perplexity,
           uncertainty, losses.count, text->window);
    return true;
}

static bool measure(const char *home, const Arguments *arguments, Error *error) {
    Model model;
    if (!obtain_model(home, arguments, &model, error)) return false;
    LoadOptions load = flags_load_options(arguments);
    if (!load.context_length) load.context_length = DEFAULT_WINDOW;
    Session *session = session_open(home, &model, arguments, load, error);
    const char *path = arguments->words[1];
    Text text = {.window = load.context_length};
    bool ok = session && encode_file(session, path, &text, error) &&
              fit_window(session, path, &text, error) &&
              score_text(session, &text, flag_is_on(arguments, FLAG_JSON), error);
    tokens_free(&text.tokens);
    session_close(session);
    return ok;
}

const Command command_perplexity = {
    .name = "perplexity",
    .usage = "MODEL FILE",
    .summary = "Measure how well a model predicts a text",
    .details = "Lower is better. As in llama.cpp's llama-perplexity, the text is cut into\n"
               "windows of --ctx-len tokens (default 512), and the second half of each is\n"
               "scored. The FILE - is standard input.\n",
    .least_words = 2,
    .most_words = 2,
    .flags = LOAD_FLAGS | FLAG_BIT(FLAG_JSON),
    .run = measure,
};
