// Belay, with an engine that knows some lines by heart and needs no weights. The model's folder
// has a tokenizer and a recital.json:
//     vocabulary   the number of tokens
//     lines        arrays of token ids. Where a sequence ends with the start of a line, the line
//                  goes on; the longest such start counts.
//     cue          how many tokens a start needs, at least
//     lost         the token that it says where no line fits
//     dies_at      a length at which the worker crashes, unless it prefilled past that
#include <signal.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "format/json.h"
#include "worker/worker.h"

enum { CONTEXT = 4096, BATCH = 64 };

struct Sequence {
    Tokens tokens;
};

typedef struct {
    Engine engine;
    json_t *recital;
    float *logits;
} Reciter;

static size_t number(const json_t *recital, const char *key) {
    return (size_t)json_integer_value(json_member(recital, key));
}

static Token token_at(const json_t *line, size_t index) {
    return (Token)json_integer_value(json_array_get(line, index));
}

static bool ends_with_start(const Token *end, const json_t *line, size_t length) {
    while (length && *--end == token_at(line, length - 1)) length--;
    return !length;
}

static Token next_token(const json_t *recital, const Token *tokens, size_t count) {
    const json_t *lines = json_member(recital, "lines");
    for (size_t length = count; length >= MAX(number(recital, "cue"), 1); length--)
        for (size_t i = 0; i < json_array_size(lines); i++) {
            const json_t *line = json_array_get(lines, i);
            if (length < json_array_size(line) && ends_with_start(tokens + count, line, length))
                return token_at(line, length);
        }
    return (Token)number(recital, "lost");
}

static bool run(Engine *engine, Batch *batch, Error *error) {
    Reciter *reciter = (Reciter *)engine;
    const Run *only = batch->runs;
    Tokens *tokens = &only->sequence->tokens;
    if (!tokens_append(tokens, only->tokens, only->count)) return FAIL_MEMORY(error);
    if (only->count == 1 && tokens->count == number(reciter->recital, "dies_at")) {
        signal(SIGSEGV, SIG_DFL); // a sanitizer would turn it into an exit
        raise(SIGSEGV);
    }
    size_t vocabulary = engine->limits.vocabulary;
    memset(reciter->logits, 0, only->outputs * vocabulary * sizeof(float));
    for (size_t row = 0; row < only->outputs; row++) {
        size_t count = tokens->count - only->outputs + row + 1;
        // No two rows in turn are the same, which would look stale.
        reciter->logits[row * vocabulary + next_token(reciter->recital, tokens->ids, count)] =
            40 + (float)(count % 7);
    }
    batch->logits = reciter->logits;
    return true;
}

static Sequence *open_sequence(Engine *engine, const Sequence *original, Error *error) {
    (void)engine, (void)error;
    Sequence *sequence = calloc(1, sizeof *sequence);
    if (!sequence || (original && !tokens_append(&sequence->tokens, original->tokens.ids,
                                                 original->tokens.count)))
        abort();
    return sequence;
}

static void close_sequence(Engine *engine, Sequence *sequence) {
    (void)engine;
    if (sequence) tokens_free(&sequence->tokens);
    free(sequence);
}

static size_t keep(Engine *engine, Sequence *sequence, size_t length) {
    (void)engine;
    return sequence->tokens.count = MIN(sequence->tokens.count, length);
}

static void free_engine(Engine *engine) {
    json_decref(((Reciter *)engine)->recital);
    free(((Reciter *)engine)->logits);
    free(engine);
}

static Engine *load(const Checkpoint *checkpoint, const LoadOptions *options, Heartbeat heartbeat,
                    Error *error) {
    (void)options, (void)heartbeat;
    json_t *recital;
    if (!checkpoint_read_json(checkpoint, "recital.json", &recital, error)) return NULL;
    size_t vocabulary = number(recital, "vocabulary");
    Reciter *reciter = malloc(sizeof *reciter);
    float *logits = calloc(BATCH * vocabulary, sizeof(float));
    if (!reciter || !logits) abort();
    *reciter = (Reciter){
        .engine = {.device = "CPU",
                   .limits = {vocabulary, CONTEXT, CONTEXT, BATCH, BATCH, .batch_runs = 1},
                   .open = open_sequence,
                   .close = close_sequence,
                   .keep = keep,
                   .run = run,
                   .free = free_engine},
        .recital = recital,
        .logits = logits,
    };
    return &reciter->engine;
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], WORKER_ARGUMENT) == 0) return worker_main(load);
    return cli_main(argc, argv);
}
