#include <stdlib.h>

#include "cli/command.h"
#include "cli/obtain.h"
#include "cli/output.h"
#include "cli/session.h"
#include "protocol/ability.h"

enum { DEFAULT_PROMPT_TOKENS = 512, DEFAULT_DECODE_TOKENS = 128, DEFAULT_RUNS = 3 };

// Repeated to any length, this gives ids that are ordinary in every vocabulary.
#define SAMPLE "The leader climbs while the second pays out rope, watching each move from below. "
enum { SAMPLE_TOKENS = 16 }; // roughly

typedef struct {
    Phase phase;
    uint32_t tokens, timed;          // asked for, and of the last run
    double median, slowest, fastest; // tokens per second
} Timing;

typedef struct {
    Session *session;
    bool is_chat; // the variant takes no tokens, so it is sent words, and counts their tokens
    unsigned chats;
    Tokens sample;
    size_t runs;
    Timing timings[2];
} Bench;

static bool keep_usage(void *user, const Event *event, Error *error) {
    (void)error;
    if (event->kind == EVENT_DONE) *(Usage *)user = event->done.usage;
    return true;
}

static bool add_tokens(const Bench *bench, size_t count, Request *request) {
    for (size_t i = 0; i < count; i++)
        if (!tokens_push(&request->tokens, bench->sample.ids[i % bench->sample.count]))
            return false;
    return true;
}

// Each begins differently, so that the server finds next to nothing in its cache.
static bool add_chat(Bench *bench, size_t tokens, Request *request) {
    Buffer text = {0};
    buffer_printf(&text, "%u. ", ++bench->chats);
    for (size_t i = 0; i < tokens / SAMPLE_TOKENS; i++) buffer_append_text(&text, SAMPLE);
    buffer_append_text(&text, "Write a long story about a climb.");
    request->input = INPUT_MESSAGES;
    if (!text.failed)
        request->messages = json_pack("[{ss ss}]", "role", "user", "content", text.data);
    buffer_free(&text);
    return request->messages;
}

// A reply's first token comes from the prefill, so decoding N takes a reply of N + 1.
static bool time_once(Bench *bench, Timing *timing, double *speed, Error *error) {
    bool is_prefill = timing->phase == PHASE_PREFILL;
    Request request = request_new(OPERATION_GENERATE, INPUT_TOKENS);
    request.benchmark = true;
    request.sampling.temperature = 0;
    request.max_tokens = 1 + (is_prefill ? 0 : (int32_t)timing->tokens);
    size_t length = is_prefill ? timing->tokens : 1;
    if (bench->is_chat ? !add_chat(bench, length, &request)
                       : !add_tokens(bench, length, &request)) {
        request_free(&request);
        return FAIL_MEMORY(error);
    }
    Usage usage = {0};
    if (!session_run(bench->session, &request, keep_usage, &usage, error)) return false;
    uint32_t tokens = is_prefill ? usage.prompt.prompt_tokens - usage.prompt.cached_tokens
                                 : MAX(usage.reply_tokens, 1) - 1;
    if (!tokens)
        return FAIL(error, ERROR_UNSUPPORTED, "the server %s, so it cannot be timed",
                    is_prefill ? "does not count a prompt's tokens" : "gives no reply");
    timing->timed = tokens;
    *speed = tokens / ((double)MAX(is_prefill ? usage.prefill_ns : usage.decode_ns, 1) / 1e9);
    return true;
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static bool time_phase(Bench *bench, Timing *timing, Error *error) {
    size_t runs = bench->runs;
    double *speeds = calloc(runs, sizeof *speeds);
    if (!speeds) return FAIL_MEMORY(error);
    bool ok = true;
    for (size_t run = 0; ok && run < runs; run++) {
        session_describe_work(bench->session, "timing %s, run %zu of %zu",
                              phase_name(timing->phase), run + 1, runs);
        ok = time_once(bench, timing, &speeds[run], error);
    }
    qsort(speeds, runs, sizeof *speeds, ascending);
    timing->median = (speeds[(runs - 1) / 2] + speeds[runs / 2]) / 2;
    timing->slowest = speeds[0];
    timing->fastest = speeds[runs - 1];
    free(speeds);
    return ok;
}

static bool plan(Bench *bench, const Arguments *arguments, Error *error) {
    if (bench->is_chat
            ? !session_load(bench->session, error)
            : !session_encode(bench->session, slice_of(SAMPLE), true, &bench->sample, error))
        return false;
    uint32_t context_length = session_context_length(bench->session);
    // A chat's template takes room too, and a server need not say how much it has.
    if (bench->is_chat) context_length = context_length ? context_length / 2 : UINT32_MAX;
    if (!(bench->is_chat || bench->sample.count) || context_length < 3)
        return FAIL(error, ERROR_INVALID, "the context is too small to time; raise --ctx-len");
    uint64_t prompt = MIN(DEFAULT_PROMPT_TOKENS, context_length - 1);
    uint64_t decode = flag_integer(arguments, FLAG_MAX_TOKENS, DEFAULT_DECODE_TOKENS);
    bench->runs = flag_integer(arguments, FLAG_RUNS, DEFAULT_RUNS);
    bench->timings[0].phase = PHASE_PREFILL;
    bench->timings[0].tokens = (uint32_t)flag_integer(arguments, FLAG_PROMPT_TOKENS, prompt);
    bench->timings[1].phase = PHASE_DECODE;
    bench->timings[1].tokens = (uint32_t)MIN(decode, context_length - 2);
    return true;
}

static bool measure(Bench *bench, Error *error) {
    // The first pass over the weights also reads them from the disk.
    double ignored;
    session_describe_work(bench->session, "warming up");
    bool ok = time_once(bench, &(Timing){.phase = PHASE_DECODE, .tokens = 1}, &ignored, error);
    for (size_t i = 0; ok && i < COUNT_OF(bench->timings); i++)
        ok = time_phase(bench, &bench->timings[i], error);
    status_rest(session_status(bench->session));
    return ok;
}

static json_t *timing_as_json(const Timing *timing) {
    return json_pack("{sI sf sf sf}", "tokens", (json_int_t)timing->timed, "tokens_per_second",
                     timing->median, "slowest", timing->slowest, "fastest", timing->fastest);
}

static bool report(const Bench *bench, bool as_json, Error *error) {
    if (as_json)
        return print_json(json_pack("{so sI so so}", "model",
                                    json_text(slice_of(session_model_name(bench->session))), "runs",
                                    (json_int_t)bench->runs, "prefill",
                                    timing_as_json(&bench->timings[0]), "decode",
                                    timing_as_json(&bench->timings[1])),
                          error);
    Table table = table_new("PHASE\tTOKENS\tTOKENS/S\tSLOWEST\tFASTEST");
    for (size_t i = 0; i < COUNT_OF(bench->timings); i++) {
        const Timing *timing = &bench->timings[i];
        table_cell(&table, "%s", phase_name(timing->phase));
        table_cell(&table, "%u", timing->timed);
        table_cell(&table, "%.1f", timing->median);
        table_cell(&table, "%.1f", timing->slowest);
        table_cell(&table, "%.1f", timing->fastest);
        table_end_row(&table);
    }
    return table_print(&table, error);
}

static bool run_bench(const char *home, const Arguments *arguments, Error *error) {
    Model model;
    if (!obtain_model(home, arguments, &model, error)) return false;
    size_t first = MIN(flag_integer(arguments, FLAG_VARIANT, 1), model.variant_count) - 1;
    Bench bench = {.is_chat = !(abilities_of(model.variants[first].path) & ABILITY_TOKENS)};
    bench.session = session_open(home, &model, arguments, flags_load_options(arguments), error);
    bool ok = bench.session && plan(&bench, arguments, error) && measure(&bench, error) &&
              report(&bench, flag_is_on(arguments, FLAG_JSON), error);
    tokens_free(&bench.sample);
    session_close(bench.session);
    return ok;
}

static bool check_usage(const Arguments *arguments, Error *error) {
    return flag_integer(arguments, FLAG_MAX_TOKENS, 1) ||
           FAIL(error, ERROR_INVALID, "bench needs a --max-tokens of 1 or more");
}

const Command command_bench = {
    .name = "bench",
    .usage = "MODEL",
    .summary = "Measure a model's speed",
    .details = "It times the prefill of --prompt-tokens (default 512) with nothing cached, and\n"
               "the decoding of --max-tokens (default 128) after a prompt of one token. Each\n"
               "speed is the median of --runs (default 3), after a warm-up.\n",
    .least_words = 1,
    .most_words = 1,
    .flags = LOAD_FLAGS | FLAG_BIT(FLAG_PROMPT_TOKENS) | FLAG_BIT(FLAG_MAX_TOKENS) |
             FLAG_BIT(FLAG_RUNS) | FLAG_BIT(FLAG_JSON),
    .run = run_bench,
    .check_usage = check_usage,
};
