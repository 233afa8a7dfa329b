#include "text/jinja/runtime.h"

#include <stdarg.h>
#include <stdio.h>

bool jinja_run(Runtime *rt, void (*work)(Runtime *rt, void *job), void *job) {
    if (setjmp(rt->escape)) return false;
    work(rt, job);
    return true;
}

void jinja_stop(Runtime *rt) {
    longjmp(rt->escape, 1);
}

void jinja_fail(Runtime *rt, const char *format, ...) {
    char cause[sizeof rt->error->message / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    if (rt->line)
        error_set(rt->error, ERROR_TEMPLATE,
                  "the chat template fails at line %d: %s; check the messages, or give the model "
                  "another template with `belay add --template`",
                  rt->line, cause);
    else
        error_set(rt->error, ERROR_TEMPLATE, "the chat template cannot take this input: %s", cause);
    jinja_stop(rt);
}

void *jinja_alloc(Runtime *rt, size_t count, size_t size) {
    uint64_t left = rt->memory_limit - MIN(rt->arena.total, rt->memory_limit);
    if (count > left / size) jinja_fail(rt, "it takes too much memory");
    void *memory = arena_alloc(&rt->arena, count, size);
    if (memory) return memory;
    error_out_of_memory(rt->error);
    jinja_stop(rt);
}
