// What one parse or one render may spend, and how it fails.
//
// Everything that the interpreter allocates lives in the runtime's arena. So a failure has nothing
// to clean up, and jumps straight back to jinja_run: no function in this folder returns an error.
#pragma once

#include <setjmp.h>

#include "base/arena.h"
#include "base/error.h"

typedef struct {
    Arena arena;
    uint64_t steps, step_limit;
    uint64_t memory_limit, text_limit; // bytes in the arena, and in any one string or the output
    int depth, depth_limit;
    int line;     // of the template, for errors; 0 before it starts
    int64_t date; // for strftime_now
    Error *error;
    jmp_buf escape;
} Runtime;

// Calls `work`, and says whether it came to its end. The caller frees the arena either way.
bool jinja_run(Runtime *rt, void (*work)(Runtime *rt, void *job), void *job);

// Reports a fault of the template at the current line.
_Noreturn void jinja_fail(Runtime *rt, const char *format, ...) PRINTF_LIKE(2, 3);
// Ends the run with the error that the caller has set.
_Noreturn void jinja_stop(Runtime *rt);

// Zeroed, and never NULL.
void *jinja_alloc(Runtime *rt, size_t count, size_t size);
#define JINJA_NEW(rt, type, count) ((type *)jinja_alloc(rt, count, sizeof(type)))

// A step is about the work of evaluating one node. Any work that the template can repeat or
// enlarge is counted in steps.
static inline void jinja_spend(Runtime *rt, uint64_t steps) {
    rt->steps += steps;
    if (rt->steps > rt->step_limit) jinja_fail(rt, "it takes too many steps");
}

static inline void jinja_spend_bytes(Runtime *rt, size_t size) {
    jinja_spend(rt, 1 + size / 4);
}

// Every recursion passes between these two, which bounds the C stack.
static inline void jinja_enter(Runtime *rt) {
    jinja_spend(rt, 1);
    if (++rt->depth > rt->depth_limit) jinja_fail(rt, "it is nested too deeply");
}

static inline void jinja_leave(Runtime *rt) {
    rt->depth--;
}
