// Usage: same_bits MODEL q8_0|q4_0|none TOKENS
// Runs one token sequence in every way that must not matter, and prints a line for each: the way,
// then a hash of the logits at each position, or 0 where a long batch gives none.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/engine.h"
#include "kernels/kernels.h"
#include "os/environment.h"
#include "random.h"

enum { MOST_TOKENS = 1024 };

typedef enum {
    CACHE_COLD,
    CACHE_REWOUND, // held other tokens after a common prefix
    CACHE_SHARED,  // is a copy, and its original goes on differently
    CACHE_PAIRED,  // shares each batch with another sequence
} CacheHistory;

typedef struct {
    const Checkpoint *checkpoint;
    Quantize quantize;
    size_t count;
    Token tokens[MOST_TOKENS], others[MOST_TOKENS];
} Trial;

static void require(bool ok, const Error *error) {
    if (ok) return;
    fprintf(stderr, "%s\n", error->message);
    exit(EXIT_FAILURE);
}

// Feeds tokens[from..to), beside the same stretch of the other tokens if there is a `partner`.
static void feed(Engine *engine, const Trial *trial, Sequence *sequence, const Token *tokens,
                 size_t from, size_t to, Sequence *partner, uint64_t *hashes) {
    const EngineLimits *limits = &engine->limits;
    size_t runs = partner ? 2 : 1, vocabulary = limits->vocabulary;
    for (size_t count; from < to; from += count) {
        count = MIN(to - from, limits->batch_tokens / runs);
        size_t outputs = MIN(count, limits->batch_outputs / runs);
        Run both[] = {{partner, trial->others + from, count, 1},
                      {sequence, tokens + from, count, outputs}};
        Batch batch = {.runs = both + 2 - runs, .run_count = runs};
        Error error;
        require(engine->run(engine, &batch, &error), &error);
        for (size_t i = 0; hashes && i < outputs; i++)
            hashes[from + count - outputs + i] = hash_bytes(
                0, batch.logits + (runs - 1 + i) * vocabulary, vocabulary * sizeof(float));
    }
}

static void try_one_way(Trial *trial, const char *isa, unsigned threads, unsigned chunk,
                        CacheHistory history) {
    static const char *const histories[] = {"cold", "rewound", "shared", "paired"};
    Error error;
    require(environment_set("BELAY_ISA", isa, &error), &error);
    LoadOptions options = {.threads = threads, .chunk_length = chunk, .quantize = trial->quantize};
    Engine *engine = cpu_engine_load(trial->checkpoint, &options, (Heartbeat){0}, &error);
    require(engine, &error);
    Random random = {.seed = 1};
    for (size_t i = 0; i < trial->count; i++) {
        trial->tokens[i] = (Token)random_below(&random, engine->limits.vocabulary);
        trial->others[i] = (Token)random_below(&random, engine->limits.vocabulary);
    }
    uint64_t hashes[MOST_TOKENS] = {0};
    size_t count = trial->count,
           common = history == CACHE_COLD || history == CACHE_PAIRED ? 0 : count / 2;
    Sequence *own = engine->open(engine, NULL, &error);
    require(own, &error);
    if (history == CACHE_REWOUND) engine->mark(engine, own, common - 3);
    feed(engine, trial, own, trial->tokens, 0, common, NULL, hashes);
    Sequence *other = engine->open(engine, history == CACHE_SHARED ? own : NULL, &error);
    require(other, &error);
    if (common) {
        feed(engine, trial, own, trial->others, common, count, NULL, NULL);
        if (history == CACHE_REWOUND) {
            size_t kept = engine->keep(engine, own, common);
            require(kept >= common - 3, &(Error){.message = "the marked position was lost"});
            common = kept;
        }
    }
    if (history == CACHE_SHARED)
        feed(engine, trial, other, trial->tokens, common, count, NULL, hashes);
    else
        feed(engine, trial, own, trial->tokens, common, count,
             history == CACHE_PAIRED ? other : NULL, hashes);
    printf("%s,%u,%u,%s", isa, threads, chunk, histories[history]);
    for (size_t i = 0; i < count; i++) printf(" %" PRIx64, hashes[i]);
    printf("\n");
    engine->close(engine, own);
    engine->close(engine, other);
    engine->free(engine);
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    static Trial trial;
    Error error;
    Checkpoint *checkpoint = checkpoint_open(argv[1], &error);
    require(checkpoint, &error);
    trial.checkpoint = checkpoint;
    trial.quantize = strcmp(argv[2], "none") == 0   ? QUANTIZE_NONE
                     : strcmp(argv[2], "q4_0") == 0 ? QUANTIZE_Q4_0
                                                    : QUANTIZE_Q8_0;
    trial.count = MIN(strtoul(argv[3], NULL, 10), MOST_TOKENS);
    const char *fastest = kernels_at(0)->name;
    const unsigned chunks[] = {1, 7, 64, 512};
    for (size_t i = 0; i < COUNT_OF(chunks); i++)
        try_one_way(&trial, fastest, 1, chunks[i], CACHE_COLD);
    for (unsigned threads = 2; threads <= 5; threads++)
        try_one_way(&trial, fastest, threads, chunks[threads - 2], CACHE_COLD);
    for (CacheHistory history = CACHE_REWOUND; history <= CACHE_PAIRED; history++)
        try_one_way(&trial, fastest, 2, 64, history);
    for (size_t i = 1; kernels_at(i); i++)
        try_one_way(&trial, kernels_at(i)->name, 2, 64, CACHE_COLD);
    checkpoint_close(checkpoint);
    return EXIT_SUCCESS;
}
