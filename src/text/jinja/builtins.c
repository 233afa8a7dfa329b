#include "text/jinja/builtins.h"

static const Builtin *find(const Builtin *table, Text name) {
    for (; name.size && table->name; table++)
        if (table->name[0] == name.data[0] && text_is(name, table->name)) return table;
    return NULL;
}

const Builtin *jinja_find_filter(Text name) {
    const Builtin *filter = find(JINJA_FILTERS, name);
    return filter ? filter : find(JINJA_SEQUENCE_FILTERS, name);
}

const Builtin *jinja_find_test(Text name) {
    return find(JINJA_TESTS, name);
}

const Builtin *jinja_find_function(Text name) {
    return find(JINJA_FUNCTIONS, name);
}

const Builtin *jinja_find_method(Value object, Text name) {
    switch (object.kind) {
    case VALUE_STRING: return find(JINJA_STRING_METHODS, name);
    case VALUE_LIST:
    case VALUE_TUPLE: return find(JINJA_LIST_METHODS, name);
    case VALUE_DICT: return find(JINJA_DICT_METHODS, name);
    case VALUE_LOOP: return find(JINJA_LOOP_METHODS, name);
    default: return NULL;
    }
}

static void bind(const Builtin *builtin, const Arguments *arguments, Call *call) {
    const List *positional = &arguments->positional;
    size_t used = 0;
    for (size_t i = 0; i < MOST_PARAMETERS && builtin->parameters[i]; i++) {
        const char *name = builtin->parameters[i];
        const Value *value = i < positional->count
                                 ? &positional->items[i]
                                 : dict_find(call->rt, &arguments->keywords, value_of(name));
        if (!value && (int)i < builtin->required)
            jinja_fail(call->rt, "%s needs the argument '%s'", builtin->name, name);
        if (value) call->at[i] = *value;
        used += value != NULL;
    }
    if (used < positional->count + arguments->keywords.count && !builtin->is_variadic)
        jinja_fail(call->rt, "%s is given an argument that it does not take", builtin->name);
}

Value jinja_call_builtin(Runtime *rt, const Builtin *builtin, const Value *self,
                         const Arguments *arguments) {
    Call call = {.rt = rt, .all = arguments, .variant = builtin->variant};
    if (self) call.self = *self;
    bind(builtin, arguments, &call);
    jinja_spend(rt, 2);
    jinja_enter(rt);
    Value result = builtin->run(&call);
    jinja_leave(rt);
    return result;
}
