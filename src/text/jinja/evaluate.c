#include "text/jinja/interpreter.h"

enum { ARGUMENTS_ON_STACK = 3 };

static Value look_up(Runtime *rt, Scope *scope, Text name) {
    for (; scope; scope = scope->parent) {
        jinja_spend(rt, 1);
        const Value *value = dict_find(rt, &scope->variables, value_string(name));
        if (!value) continue;
        scope->was_read = true;
        return *value;
    }
    const Builtin *function = jinja_find_function(name);
    return function ? (Value){.kind = VALUE_BUILTIN, .builtin = function} : value_undefined(name);
}

static Value evaluate_constant(Interpreter *in, Scope *scope, const Node *node) {
    (void)in, (void)scope;
    return node->value;
}

static Value evaluate_name(Interpreter *in, Scope *scope, const Node *node) {
    return look_up(in->rt, scope, node->name);
}

static Value evaluate_sequence(Interpreter *in, Scope *scope, const Node *node) {
    List list = {0};
    for (const Node *item = node->items; item; item = item->next)
        list_push(in->rt, &list, jinja_evaluate(in, scope, item));
    return value_list(node->kind == NODE_LIST ? VALUE_LIST : VALUE_TUPLE, &list);
}

static Value evaluate_dict(Interpreter *in, Scope *scope, const Node *node) {
    Dict *dict = JINJA_NEW(in->rt, Dict, 1);
    for (const Node *item = node->items; item; item = item->next->next) {
        Value key = jinja_evaluate(in, scope, item);
        dict_set(in->rt, dict, key, jinja_evaluate(in, scope, item->next));
    }
    return value_dict(dict);
}

static Value evaluate_attribute(Interpreter *in, Scope *scope, const Node *node) {
    return value_attribute(in->rt, jinja_evaluate(in, scope, node->left), node->name);
}

static Value evaluate_item(Interpreter *in, Scope *scope, const Node *node) {
    Value object = jinja_evaluate(in, scope, node->left);
    return value_item(in->rt, object, jinja_evaluate(in, scope, node->right));
}

static Value evaluate_slice(Interpreter *in, Scope *scope, const Node *node) {
    Value object = jinja_evaluate(in, scope, node->left), bounds[3];
    const Node *bound = node->items;
    for (size_t i = 0; i < COUNT_OF(bounds); i++, bound = bound->next)
        bounds[i] = jinja_evaluate(in, scope, bound);
    return value_slice(in->rt, object, bounds);
}

static void add_argument(Interpreter *in, Scope *scope, const Node *node, Arguments *arguments) {
    Runtime *rt = in->rt;
    bool is_plain = node->kind < NODE_KEYWORD;
    Value value = jinja_evaluate(in, scope, is_plain ? node : node->right);
    if (is_plain)
        list_push(rt, &arguments->positional, value);
    else if (node->kind == NODE_SPREAD)
        list_extend(rt, &arguments->positional, value);
    else if (node->kind == NODE_KEYWORD)
        dict_set(rt, &arguments->keywords, value_string(node->name), value);
    else if (value.kind == VALUE_DICT)
        dict_update(rt, &arguments->keywords, value.dict);
    else
        value_reject(rt, value, "a dict after **");
}

// Calls `function` with the arguments that `node` lists.
static Value call(Interpreter *in, Scope *scope, const Node *node, const Value *function) {
    Value room[ARGUMENTS_ON_STACK];
    Arguments arguments = {.positional = {.items = room, .capacity = COUNT_OF(room)}};
    for (const Node *item = node->items; item; item = item->next)
        add_argument(in, scope, item, &arguments);
    switch (function->kind) {
    case VALUE_BUILTIN:
        return jinja_call_builtin(in->rt, function->builtin, function->self, &arguments);
    case VALUE_MACRO: return jinja_call_macro(in, *function, &arguments);
    case VALUE_LOOP: return jinja_call_loop(function->loop, &arguments);
    default: value_reject(in->rt, *function, "a macro or a function");
    }
}

static Value evaluate_call(Interpreter *in, Scope *scope, const Node *node) {
    const Node *callee = node->left;
    bool is_member = callee->kind == NODE_ATTRIBUTE;
    Value object = jinja_evaluate(in, scope, is_member ? callee->left : callee);
    if (!is_member) return call(in, scope, node, &object);
    // A method that is called at once needs no copy of its object.
    Value member = {.kind = VALUE_BUILTIN, .self = &object};
    member.builtin = jinja_find_method(object, callee->name);
    if (!member.builtin) member = value_attribute(in->rt, object, callee->name);
    return call(in, scope, node, &member);
}

// An unknown name is an error only here, so that it may stand in a branch that is never taken.
static Value evaluate_filter_or_test(Interpreter *in, Scope *scope, const Node *node) {
    if (!node->builtin)
        jinja_fail(in->rt, "there is no %s '%.*s'", node->kind == NODE_TEST ? "test" : "filter",
                   SLICE_ARGS(node->name));
    Value input = jinja_evaluate(in, scope, node->left);
    return call(in, scope, node,
                &(Value){.kind = VALUE_BUILTIN, .builtin = node->builtin, .self = &input});
}

static Value evaluate_not(Interpreter *in, Scope *scope, const Node *node) {
    return value_boolean(!value_is_true(jinja_evaluate(in, scope, node->left)));
}

static Value evaluate_sign(Interpreter *in, Scope *scope, const Node *node) {
    Value number = jinja_evaluate(in, scope, node->left);
    if (!value_is_number(number)) value_reject(in->rt, number, "a number");
    return value_operate(in->rt, OPERATOR_MULTIPLY, number,
                         value_integer(node->op == OPERATOR_SUBTRACT ? -1 : 1));
}

static Value evaluate_binary(Interpreter *in, Scope *scope, const Node *node) {
    Value left = jinja_evaluate(in, scope, node->left);
    return value_operate(in->rt, node->op, left, jinja_evaluate(in, scope, node->right));
}

static Value evaluate_comparison(Interpreter *in, Scope *scope, const Node *node) {
    Value left = jinja_evaluate(in, scope, node->left);
    for (const Node *link = node->items; link; link = link->next) {
        Value right = jinja_evaluate(in, scope, link->right);
        if (!value_operate(in->rt, link->op, left, right).integer) return value_boolean(false);
        left = right;
    }
    return value_boolean(true);
}

static Value evaluate_logic(Interpreter *in, Scope *scope, const Node *node) {
    Value left = jinja_evaluate(in, scope, node->left);
    bool decided = value_is_true(left) == (node->kind == NODE_OR);
    return decided ? left : jinja_evaluate(in, scope, node->right);
}

static Value evaluate_conditional(Interpreter *in, Scope *scope, const Node *node) {
    bool holds = value_is_true(jinja_evaluate(in, scope, node->test));
    return jinja_evaluate(in, scope, holds ? node->left : node->right);
}

static Value evaluate_capture(Interpreter *in, Scope *scope, const Node *node) {
    Scope *inner = jinja_open_scope(in, scope);
    Value text = jinja_capture(in, inner, node->body);
    jinja_close_scope(in, inner);
    return text;
}

static Value evaluate_macro(Interpreter *in, Scope *scope, const Node *node) {
    (void)in;
    for (Scope *seen = scope; seen && !seen->is_captured; seen = seen->parent)
        seen->is_captured = true;
    return (Value){.kind = VALUE_MACRO, .definition = node, .closure = scope};
}

Value jinja_evaluate(Interpreter *in, Scope *scope, const Node *expression) {
    // A table keeps the rules' locals out of this frame, which every level of recursion pays for.
    static Value (*const rules[])(Interpreter *, Scope *, const Node *) = {
        [NODE_CONSTANT] = evaluate_constant,
        [NODE_NAME] = evaluate_name,
        [NODE_LIST] = evaluate_sequence,
        [NODE_TUPLE] = evaluate_sequence,
        [NODE_DICT] = evaluate_dict,
        [NODE_ATTRIBUTE] = evaluate_attribute,
        [NODE_ITEM] = evaluate_item,
        [NODE_SLICE] = evaluate_slice,
        [NODE_CALL] = evaluate_call,
        [NODE_FILTER] = evaluate_filter_or_test,
        [NODE_TEST] = evaluate_filter_or_test,
        [NODE_NOT] = evaluate_not,
        [NODE_SIGN] = evaluate_sign,
        [NODE_BINARY] = evaluate_binary,
        [NODE_COMPARISON] = evaluate_comparison,
        [NODE_AND] = evaluate_logic,
        [NODE_OR] = evaluate_logic,
        [NODE_CONDITIONAL] = evaluate_conditional,
        [NODE_CAPTURE] = evaluate_capture,
        [NODE_MACRO] = evaluate_macro,
    };
    Runtime *rt = in->rt;
    int outer_line = rt->line;
    rt->line = expression->line;
    jinja_enter(rt);
    Value value = rules[expression->kind](in, scope, expression);
    jinja_leave(rt);
    rt->line = outer_line;
    return value;
}
