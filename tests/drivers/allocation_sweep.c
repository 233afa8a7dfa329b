// Usage: allocation_sweep MODEL
// Loads the model and chats with it, failing the nth of Belay's own allocations, for every n.
// Prints how each try ended: "done" and the reply's tokens, or the name of the error.
#include <stdio.h>
#include <stdlib.h>

#include "generate/runtime.h"

static long allocations_left = -1;

static bool may_allocate(void) {
    return allocations_left < 0 || allocations_left-- > 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names
void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size), *__wrap_realloc(void *old, size_t size);

void *__wrap_malloc(size_t size) {
    return may_allocate() ? __real_malloc(size) : NULL;
}

void *__wrap_calloc(size_t count, size_t size) {
    return may_allocate() ? __real_calloc(count, size) : NULL;
}

void *__wrap_realloc(void *old, size_t size) {
    return may_allocate() ? __real_realloc(old, size) : NULL;
}
// NOLINTEND(bugprone-reserved-identifier)

enum { REPLY_TOKENS = 3 };

typedef struct {
    ErrorCode code;
    Token tokens[REPLY_TOKENS];
    size_t count;
} Outcome;

static bool on_event(void *user, const Event *event, bool more) {
    (void)more;
    Outcome *outcome = user;
    if (event->kind == EVENT_ERROR) outcome->code = event->error.code;
    if (event->kind == EVENT_TOKEN) outcome->tokens[outcome->count++] = event->token.chosen.id;
    return true;
}

static bool on_progress(void *user, Progress progress) {
    (void)user, (void)progress;
    return true;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    Load load = {.path = slice_of(argv[1]), .options = {.threads = 1, .no_self_check = true}};
    Request request = request_new(OPERATION_GENERATE, INPUT_MESSAGES);
    request.messages = json_pack("[{ssss}]", "role", "user", "content", "Hello");
    request.stop = json_pack("[s]", "never");
    request.max_tokens = REPLY_TOKENS;
    for (long n = 0; allocations_left < 0; n++) { // until a try ends before its failure is due
        Outcome outcome = {0};
        Runtime runtime;
        allocations_left = n;
        runtime_load(&runtime, &load, cpu_engine_load, (Sink){on_event, on_progress, &outcome});
        if (!outcome.code) runtime_serve(&runtime, &request);
        runtime_free(&runtime);
        printf("%s", outcome.code ? error_code_name(outcome.code) : "done");
        for (size_t i = 0; !outcome.code && i < outcome.count; i++)
            printf(" %d", outcome.tokens[i]);
        printf("\n");
    }
    request_free(&request);
    return EXIT_SUCCESS;
}
