// The global functions of Jinja and of transformers.
#include "text/jinja/builtins.h"
#include "text/jinja/date.h"
#include "text/jinja/print.h"

enum { LONGEST_RANGE = 100000 }; // as in Jinja's sandbox

static Value function_range(const Call *call) {
    Runtime *rt = call->rt;
    bool has_start = call->at[1].kind != VALUE_ABSENT;
    int64_t start = has_start ? value_to_integer(rt, call->at[0]) : 0;
    int64_t stop = value_to_integer(rt, call->at[has_start]);
    Value range = value_range(rt, start, stop, value_to_integer_or(rt, call->at[2], 1));
    if (range.count > LONGEST_RANGE) jinja_fail(rt, "a range has over %d items", LONGEST_RANGE);
    return range;
}

static void add_pairs(Runtime *rt, Dict *dict, Value iterable) {
    Value pairs = value_iterate(rt, iterable);
    for (size_t i = 0; i < pairs.count; i++) {
        Value pair = value_iterate(rt, value_at(pairs, i));
        if (pair.count != 2) jinja_fail(rt, "expected pairs of a key and a value");
        dict_set(rt, dict, value_at(pair, 0), value_at(pair, 1));
    }
}

static Value function_table(const Call *call) {
    Runtime *rt = call->rt;
    const List *sources = &call->all->positional;
    if (sources->count > 1) jinja_fail(rt, "expected one dict or list of pairs, or keywords");
    Dict *dict = JINJA_NEW(rt, Dict, 1);
    if (sources->count && sources->items[0].kind == VALUE_DICT)
        dict_update(rt, dict, sources->items[0].dict);
    else if (sources->count)
        add_pairs(rt, dict, sources->items[0]);
    dict_update(rt, dict, &call->all->keywords);
    return (Value){.kind = (ValueKind)call->variant, .dict = dict};
}

static Value function_raise_exception(const Call *call) {
    Runtime *rt = call->rt;
    Text message = value_str(rt, call->at[0]);
    error_set(rt->error, ERROR_TEMPLATE,
              "the chat template refuses these messages at line %d: %.*s", rt->line,
              (int)MIN(message.size, sizeof rt->error->message), message.data);
    jinja_stop(rt);
}

static Value function_strftime_now(const Call *call) {
    Runtime *rt = call->rt;
    return value_string(date_format(rt, value_to_text(rt, call->at[0]), rt->date));
}

const Builtin JINJA_FUNCTIONS[] = {
    {"dict", function_table, .variant = VALUE_DICT, .is_variadic = true},
    {"namespace", function_table, .variant = VALUE_NAMESPACE, .is_variadic = true},
    {"range", function_range, {"start", "stop", "step"}, .required = 1},
    {"raise_exception", function_raise_exception, {"message"}, .required = 1},
    {"strftime_now", function_strftime_now, {"format"}, .required = 1},
    {0},
};
