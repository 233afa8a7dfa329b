#include "text/jinja/interpreter.h"

enum { MOST_IDLE_STEPS = 32 };

struct Loop {
    Interpreter *in;
    const Node *statement;
    Scope *scope; // around the loop; NULL once the loop has ended
    Value source;
    size_t index;
    int64_t depth;
    bool was_read; // in this turn, perhaps through a namespace
    // With an `if`, items are tested only as they are needed, since the body may change the answer.
    size_t tested;
    List passed;
    Value last_change; // for loop.changed
};

static bool passes(Loop *loop, Value item) {
    Scope *scope = jinja_open_scope(loop->in, loop->scope);
    jinja_assign(loop->in, scope, loop->statement->left, item);
    bool passed = value_is_true(jinja_evaluate(loop->in, scope, loop->statement->test));
    jinja_close_scope(loop->in, scope);
    return passed;
}

// The number of items, or at least `enough` if there are that many.
static size_t count_items(Loop *loop, size_t enough) {
    if (!loop->statement->test) return loop->source.count;
    while (loop->scope && loop->passed.count < enough && loop->tested < loop->source.count) {
        Value item = value_at(loop->source, loop->tested++);
        if (passes(loop, item)) list_push(loop->in->rt, &loop->passed, item);
    }
    return loop->passed.count;
}

static bool has_item(Loop *loop, size_t index) {
    return index < count_items(loop, index + 1);
}

static Value item_at(const Loop *loop, size_t index) {
    return loop->statement->test ? loop->passed.items[index] : value_at(loop->source, index);
}

// Returns false for an idle turn: a short one that neither looks at its item nor has any effect.
static bool run_turn(Loop *loop) {
    Interpreter *in = loop->in;
    uint64_t changes = in->changes, steps = in->rt->steps;
    size_t written = in->out->size;
    loop->was_read = false;
    Scope *scope = jinja_open_scope(in, loop->scope);
    in->rt->line = loop->statement->line;
    jinja_assign(in, scope, loop->statement->left, item_at(loop, loop->index));
    dict_set(in->rt, &scope->variables, value_of("loop"),
             (Value){.kind = VALUE_LOOP, .loop = loop});
    jinja_execute(in, scope, loop->statement->body);
    bool mattered =
        scope->was_read || loop->was_read || in->changes != changes || in->out->size != written;
    jinja_close_scope(in, scope);
    return mattered || in->rt->steps - steps > MOST_IDLE_STEPS;
}

// The turns after an idle one would go the same way. Gemma 4's template searches with
// `if not ns.found` in place of `break`, and would otherwise take quadratic time.
static void skip_idle_turns(Loop *loop) {
    if (loop->statement->test || loop->statement->left->kind != NODE_NAME) return;
    jinja_spend(loop->in->rt, loop->source.count - loop->index);
    loop->index = loop->source.count - 1;
}

static void run(Loop *loop) {
    Interpreter *in = loop->in;
    const Node *statement = loop->statement;
    bool completed_a_turn = false; // as in Jinja, a turn that ends in a jump does not count
    for (Jump jump = JUMP_NONE; jump != JUMP_BREAK && has_item(loop, loop->index); loop->index++) {
        if (!run_turn(loop) && in->jump != JUMP_BREAK) skip_idle_turns(loop);
        jump = in->jump;
        in->jump = JUMP_NONE;
        completed_a_turn |= !jump;
    }
    if (!completed_a_turn) {
        Scope *scope = jinja_open_scope(in, loop->scope);
        jinja_execute(in, scope, statement->items);
        jinja_close_scope(in, scope);
    }
    loop->scope = NULL;
}

// In the arena, because a template can keep `loop` in a namespace.
static Loop *new_loop(Interpreter *in, Scope *scope, const Node *statement, Value iterable) {
    Loop *loop = JINJA_NEW(in->rt, Loop, 1);
    loop->in = in;
    loop->statement = statement;
    loop->scope = scope;
    loop->source = value_iterate(in->rt, iterable);
    return loop;
}

void jinja_run_loop(Interpreter *in, Scope *scope, const Node *statement) {
    run(new_loop(in, scope, statement, jinja_evaluate(in, scope, statement->right)));
}

Value jinja_call_loop(Loop *loop, const Arguments *arguments) {
    Interpreter *in = loop->in;
    if (!loop->statement->is_recursive || !loop->scope || arguments->positional.count != 1)
        jinja_fail(in->rt, "only a recursive loop can be called, with one argument");
    Loop *inner = new_loop(in, loop->scope, loop->statement, arguments->positional.items[0]);
    inner->depth = loop->depth + 1;
    Writer captured = {.rt = in->rt}, *outer = in->out;
    in->out = &captured;
    jinja_enter(in->rt);
    run(inner);
    jinja_leave(in->rt);
    in->out = outer;
    return value_string(writer_text(&captured));
}

static int64_t items_left(Loop *loop) {
    return (int64_t)(count_items(loop, SIZE_MAX) - loop->index);
}

Value jinja_loop_attribute(Loop *loop, Text name) {
    size_t index = loop->index;
    loop->was_read = true;
    if (text_is(name, "index0")) return value_integer((int64_t)index);
    if (text_is(name, "index")) return value_integer((int64_t)index + 1);
    if (text_is(name, "first")) return value_boolean(index == 0);
    if (text_is(name, "last")) return value_boolean(!has_item(loop, index + 1));
    if (text_is(name, "previtem") && index) return item_at(loop, index - 1);
    if (text_is(name, "nextitem") && has_item(loop, index + 1)) return item_at(loop, index + 1);
    if (text_is(name, "length")) return value_integer((int64_t)count_items(loop, SIZE_MAX));
    if (text_is(name, "revindex")) return value_integer(items_left(loop));
    if (text_is(name, "revindex0")) return value_integer(items_left(loop) - 1);
    if (text_is(name, "depth")) return value_integer(loop->depth + 1);
    if (text_is(name, "depth0")) return value_integer(loop->depth);
    return value_undefined(name);
}

static Value method_cycle(const Call *call) {
    const List *choices = &call->all->positional;
    if (!choices->count) jinja_fail(call->rt, "loop.cycle has nothing to choose from");
    call->self.loop->was_read = true;
    return choices->items[call->self.loop->index % choices->count];
}

static Value method_changed(const Call *call) {
    const List *values = &call->all->positional;
    Loop *loop = call->self.loop;
    if (value_equal(call->rt, loop->last_change, value_list(VALUE_TUPLE, values)))
        return value_boolean(false);
    loop->in->changes++;
    loop->last_change = value_tuple(call->rt, values->items, values->count);
    return value_boolean(true);
}

const Builtin JINJA_LOOP_METHODS[] = {
    {"changed", method_changed, .is_variadic = true},
    {"cycle", method_cycle, .is_variadic = true},
    {0},
};
