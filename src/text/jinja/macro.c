#include "text/jinja/interpreter.h"

// Returns how many positional arguments found a parameter.
static size_t bind_positional(Runtime *rt, const Node *macro, const List *values, Dict *bound) {
    size_t count = 0;
    for (const Node *item = macro->items; item && count < values->count; item = item->next)
        dict_set(rt, bound, value_string(item->name), values->items[count++]);
    return count;
}

static bool has_parameter(Runtime *rt, const Node *macro, Text name) {
    for (const Node *item = macro->items; item; item = item->next)
        if (value_equal(rt, value_string(item->name), value_string(name))) return true;
    return macro->uses & USES_CALLER && text_is(name, "caller");
}

static void bind_arguments(Runtime *rt, const Node *macro, const Arguments *arguments,
                           Dict *bound) {
    const List *values = &arguments->positional;
    size_t used = bind_positional(rt, macro, values, bound);
    if (macro->uses & USES_VARARGS)
        dict_set(rt, bound, value_of("varargs"),
                 value_tuple(rt, values->items + used, values->count - used));
    else if (used < values->count)
        jinja_fail(rt, "macro '%.*s' is given too many arguments", SLICE_ARGS(macro->name));

    Dict *others = macro->uses & USES_KWARGS ? JINJA_NEW(rt, Dict, 1) : NULL;
    for (size_t i = 0; i < arguments->keywords.count; i++) {
        const DictEntry *keyword = &arguments->keywords.entries[i];
        Text name = value_to_text(rt, keyword->key);
        bool is_free = has_parameter(rt, macro, name) && !dict_find(rt, bound, keyword->key);
        if (!is_free && !others)
            jinja_fail(rt, "macro '%.*s' cannot take the argument '%.*s'", SLICE_ARGS(macro->name),
                       SLICE_ARGS(name));
        dict_set(rt, is_free ? bound : others, keyword->key, keyword->value);
    }
    if (others) dict_set(rt, bound, value_of("kwargs"), value_dict(others));
}

static void bind_defaults(Interpreter *in, const Node *macro, Scope *scope) {
    for (const Node *item = macro->items; item; item = item->next) {
        Value name = value_string(item->name);
        if (dict_find(in->rt, &scope->variables, name)) continue;
        dict_set(in->rt, &scope->variables, name,
                 item->right ? jinja_evaluate(in, scope, item->right)
                             : value_undefined(item->name));
    }
}

Value jinja_call_macro(Interpreter *in, Value macro, const Arguments *arguments) {
    jinja_enter(in->rt);
    Scope *scope = jinja_open_scope(in, macro.closure);
    bind_arguments(in->rt, macro.definition, arguments, &scope->variables);
    bind_defaults(in, macro.definition, scope);
    Value text = jinja_capture(in, scope, macro.definition->body);
    jinja_close_scope(in, scope);
    jinja_leave(in->rt);
    return text;
}
