#include "text/jinja/interpreter.h"
#include "text/jinja/print.h"

Scope *jinja_open_scope(Interpreter *in, Scope *parent) {
    Scope *scope = in->spare_scopes ? in->spare_scopes : JINJA_NEW(in->rt, Scope, 1);
    in->spare_scopes = scope->parent;
    scope->parent = parent;
    scope->was_read = false;
    return scope;
}

void jinja_close_scope(Interpreter *in, Scope *scope) {
    if (scope->is_captured) return;
    dict_clear(&scope->variables);
    scope->parent = in->spare_scopes;
    in->spare_scopes = scope;
}

static void unpack(Interpreter *in, Scope *scope, const Node *targets, Value value) {
    Value items = value_iterate(in->rt, value);
    size_t count = 0;
    for (const Node *target = targets; target; target = target->next) count++;
    if (count != items.count)
        jinja_fail(in->rt, "expected %zu values, not %zu", count, items.count);
    jinja_enter(in->rt);
    for (size_t i = 0; targets; i++, targets = targets->next)
        jinja_assign(in, scope, targets, value_at(items, i));
    jinja_leave(in->rt);
}

void jinja_assign(Interpreter *in, Scope *scope, const Node *target, Value value) {
    if (target->kind == NODE_TUPLE) {
        unpack(in, scope, target->items, value);
        return;
    }
    Dict *table = &scope->variables;
    if (target->kind == NODE_ATTRIBUTE) {
        Value owner = jinja_evaluate(in, scope, target->left);
        if (owner.kind != VALUE_NAMESPACE) value_reject(in->rt, owner, "a namespace to set");
        table = owner.dict;
        in->changes++;
    }
    dict_set(in->rt, table, value_string(target->name), value);
}

// A jump out of a captured block drops what the block has written.
static void execute_output(Interpreter *in, Scope *scope, const Node *node) {
    Value value = jinja_evaluate(in, scope, node->right);
    if (!in->jump) write_text(in->out, value_str(in->rt, value));
}

static void execute_set(Interpreter *in, Scope *scope, const Node *node) {
    Value value = jinja_evaluate(in, scope, node->right);
    if (!in->jump) jinja_assign(in, scope, node->left, value);
}

static void execute_if(Interpreter *in, Scope *scope, const Node *node) {
    const Node *branch = node->items;
    while (branch && branch->test && !value_is_true(jinja_evaluate(in, scope, branch->test)))
        branch = branch->next;
    if (branch) jinja_execute(in, scope, branch->body);
}

static void execute_with(Interpreter *in, Scope *scope, const Node *node) {
    Scope *inner = jinja_open_scope(in, scope);
    for (const Node *set = node->items; set; set = set->next)
        jinja_assign(in, inner, set->left, jinja_evaluate(in, scope, set->right));
    jinja_execute(in, inner, node->body);
    jinja_close_scope(in, inner);
}

static void execute_jump(Interpreter *in, Scope *scope, const Node *node) {
    (void)scope;
    in->jump = node->kind == NODE_BREAK ? JUMP_BREAK : JUMP_CONTINUE;
}

void jinja_execute(Interpreter *in, Scope *scope, const Node *first) {
    static void (*const rules[])(Interpreter *, Scope *, const Node *) = {
        [NODE_OUTPUT] = execute_output, [NODE_SET] = execute_set,   [NODE_IF] = execute_if,
        [NODE_FOR] = jinja_run_loop,    [NODE_WITH] = execute_with, [NODE_BREAK] = execute_jump,
        [NODE_CONTINUE] = execute_jump,
    };
    jinja_enter(in->rt);
    for (const Node *node = first; node && !in->jump; node = node->next) {
        in->rt->line = node->line;
        jinja_spend(in->rt, 1);
        rules[node->kind](in, scope, node);
    }
    jinja_leave(in->rt);
}

Value jinja_capture(Interpreter *in, Scope *scope, const Node *first) {
    Writer captured = {.rt = in->rt}, *outer = in->out;
    in->out = &captured;
    jinja_execute(in, scope, first);
    in->out = outer;
    return value_string(writer_text(&captured));
}
