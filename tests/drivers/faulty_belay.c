// Belay, with an engine that goes wrong on cue. Each worker takes the first line out of the file
// MODEL.plan, beside its model, and follows it:
//     ACTION load
//     ACTION prefill N    at its Nth batch of several tokens
//     ACTION decode N     at its Nth batch of one token
// SIGSEGV, SIGKILL, SIGSTOP   the worker gets that signal
// crawl                       the step takes longer than a stall may, with work going on
// error                       the engine reports a failure, as a driver would
// stale                       from then on, the logits stay as they were
// stuck:ID                    from then on, the logits look healthy and favour one token
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

#include "cli/cli.h"
#include "os/file.h"
#include "worker/worker.h"

enum { CRAWL_MS = 18000, CRAWL_BEAT_MS = 200 };

typedef struct {
    Engine engine;
    Engine *real;
    Heartbeat heartbeat;
    char action[32], phase[32];
    int countdown;
    bool has_begun;
    float *logits; // room for a batch's outputs
    unsigned rows_made;
} FaultyEngine;

static bool is(const char *word, const char *expected) {
    return strcmp(word, expected) == 0;
}

static void take_plan(FaultyEngine *faulty, const char *model) {
    char *path = string_printf("%s.plan", model);
    Buffer plan = {0};
    Error ignored;
    if (path && file_read(path, 1 << 16, &plan, &ignored) && plan.size) {
        size_t size = strcspn(plan.data, "\n");
        file_replace(path, slice_from(buffer_slice(&plan), MIN(size + 1, plan.size)), &ignored);
        plan.data[size] = '\0';
        sscanf(plan.data, "%31s %31s %d", faulty->action, faulty->phase, &faulty->countdown);
    }
    buffer_free(&plan);
    free(path);
}

static void reach(FaultyEngine *faulty, const char *phase) {
    if (faulty->has_begun || !is(faulty->phase, phase) || --faulty->countdown > 0) return;
    faulty->has_begun = true;
    signal(SIGSEGV, SIG_DFL); // a sanitizer would turn it into an exit
    if (is(faulty->action, "SIGSEGV")) raise(SIGSEGV);
    if (is(faulty->action, "SIGKILL")) uv_kill(uv_os_getpid(), SIGKILL);
#ifdef SIGSTOP
    if (is(faulty->action, "SIGSTOP")) raise(SIGSTOP);
#endif
    for (int ms = 0; is(faulty->action, "crawl") && ms < CRAWL_MS; ms += CRAWL_BEAT_MS) {
        uv_sleep(CRAWL_BEAT_MS);
        faulty->heartbeat.beat(faulty->heartbeat.user);
    }
}

static void favour(FaultyEngine *faulty, size_t token, size_t rows) {
    size_t vocabulary = faulty->engine.limits.vocabulary;
    memset(faulty->logits, 0, rows * vocabulary * sizeof(float));
    for (size_t row = 0; row < rows; row++)
        faulty->logits[row * vocabulary + token] = 40 + (float)(faulty->rows_made++ % 7);
}

static bool run(Engine *engine, Batch *batch, Error *error) {
    FaultyEngine *faulty = (FaultyEngine *)engine;
    size_t outputs = batch->runs[0].outputs, stuck;
    reach(faulty, batch->runs[0].count > 1 ? "prefill" : "decode");
    const char *action = faulty->has_begun ? faulty->action : "";
    if (is(action, "error")) return FAIL(error, ERROR_FAULT, "the device was lost");
    if (sscanf(action, "stuck:%zu", &stuck) == 1) {
        favour(faulty, stuck, outputs);
    } else if (!is(action, "stale")) {
        if (!faulty->real->run(faulty->real, batch, error)) return false;
        if (outputs)
            memcpy(faulty->logits, batch->logits,
                   outputs * engine->limits.vocabulary * sizeof(float));
    }
    batch->logits = faulty->logits;
    return true;
}

static Engine *real(Engine *engine) {
    return ((FaultyEngine *)engine)->real;
}

static Sequence *open_sequence(Engine *engine, const Sequence *original, Error *error) {
    return real(engine)->open(real(engine), original, error);
}

static void close_sequence(Engine *engine, Sequence *sequence) {
    real(engine)->close(real(engine), sequence);
}

static size_t keep(Engine *engine, Sequence *sequence, size_t length) {
    return real(engine)->keep(real(engine), sequence, length);
}

static void mark(Engine *engine, Sequence *sequence, size_t position) {
    real(engine)->mark(real(engine), sequence, position);
}

static void free_engine(Engine *engine) {
    real(engine)->free(real(engine));
    free(((FaultyEngine *)engine)->logits);
    free(engine);
}

static Engine *load(const Checkpoint *checkpoint, const LoadOptions *options, Heartbeat heartbeat,
                    Error *error) {
    Engine *cpu = cpu_engine_load(checkpoint, options, heartbeat, error);
    if (!cpu) return NULL;
    FaultyEngine *faulty = malloc(sizeof *faulty);
    float *logits = calloc(cpu->limits.batch_outputs * cpu->limits.vocabulary, sizeof(float));
    if (!faulty || !logits) abort();
    *faulty = (FaultyEngine){
        .engine = {"CPU", NULL, cpu->limits, open_sequence, close_sequence, keep, mark, run,
                   free_engine, cpu->notice},
        .real = cpu,
        .heartbeat = heartbeat,
        .logits = logits,
    };
    take_plan(faulty, checkpoint->path);
    reach(faulty, "load");
    return &faulty->engine;
}

int main(int argc, char **argv) {
    if (argc == 2 && is(argv[1], WORKER_ARGUMENT)) return worker_main(load);
    return cli_main(argc, argv);
}
