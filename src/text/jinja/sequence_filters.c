// The filters that take a list, a dict or anything else that can be iterated over.
#include "text/jinja/builtins.h"
#include "text/jinja/number.h"
#include "text/jinja/operators.h"
#include "text/jinja/print.h"
#include "text/jinja/unicode.h"

static Value input_items(const Call *call) {
    return value_iterate(call->rt, call->self);
}

// The `attribute` argument of a filter: an index, or a path such as 'function.name'. A `fallback`
// stands in for any step that is undefined.
static Value follow_path(Runtime *rt, Value item, Value path, Value fallback) {
    if (!value_is_given(path)) return item;
    for (bool more = true; more;) {
        Value key = path;
        more = false;
        if (path.kind == VALUE_STRING) {
            size_t dot = text_find(rt, path.text, text_of("."), SIDE_LEFT);
            more = dot != TEXT_NOT_FOUND;
            if (more) key.text.size = dot;
            if (more) path.text = text_from(path.text, dot + 1);
            int64_t index;
            if (number_parse_integer(text_bytes(key.text), 10, &index) && index >= 0)
                key = value_integer(index);
        }
        item = value_item(rt, item, key);
        if (item.kind == VALUE_UNDEFINED && value_is_given(fallback)) item = fallback;
    }
    return item;
}

static Value pick(Runtime *rt, Value item, Value path) {
    return follow_path(rt, item, path, value_none());
}

// What sort, unique, min and max go by.
static Value sort_key(Runtime *rt, Value item, Value path, Value case_sensitive) {
    Value key = pick(rt, item, path);
    if (key.kind != VALUE_STRING || value_is_true(case_sensitive)) return key;
    return value_string(text_change_case(rt, key.text, CASE_LOWER));
}

static Value filter_length(const Call *call) {
    return value_integer(value_length(call->rt, call->self));
}

static Value filter_list(const Call *call) {
    if (call->self.kind == VALUE_LIST) return call->self;
    List list = {0};
    list_extend(call->rt, &list, call->self);
    return value_list(VALUE_LIST, &list);
}

static Value filter_end(const Call *call) {
    Value index = value_integer(call->variant == SIDE_LEFT ? 0 : -1);
    if (call->self.kind == VALUE_STRING) return value_item(call->rt, call->self, index);
    if (call->self.kind == VALUE_GENERATOR && call->variant == SIDE_RIGHT)
        value_reject(call->rt, call->self, "a list");
    Value items = input_items(call);
    if (!items.count) return value_undefined(text_of(""));
    return value_at(items, call->variant == SIDE_LEFT ? 0 : items.count - 1);
}

static Value filter_reverse(const Call *call) {
    if (call->self.kind == VALUE_STRING)
        return value_slice(call->rt, call->self,
                           (Value[]){value_none(), value_none(), value_integer(-1)});
    List list = {0};
    list_extend(call->rt, &list, call->self);
    list_reverse(&list);
    return value_list(call->self.kind == VALUE_GENERATOR ? VALUE_LIST : VALUE_GENERATOR, &list);
}

static Value pick_all(const Call *call, Value path, Value fallback) {
    Value items = input_items(call);
    List list = {0};
    for (size_t i = 0; i < items.count; i++)
        list_push(call->rt, &list, follow_path(call->rt, value_at(items, i), path, fallback));
    return value_list(VALUE_GENERATOR, &list);
}

static Value filter_join(const Call *call) {
    Text separator =
        call->at[0].kind == VALUE_ABSENT ? text_of("") : value_str(call->rt, call->at[0]);
    return value_string(value_join(call->rt, pick_all(call, call->at[1], value_none()), separator));
}

static Value filter_sum(const Call *call) {
    Value items = pick_all(call, call->at[0], value_none());
    Value sum = call->at[1].kind == VALUE_ABSENT ? value_integer(0) : call->at[1];
    for (size_t i = 0; i < items.count; i++)
        sum = value_operate(call->rt, OPERATOR_ADD, sum, items.items[i]);
    return sum;
}

static Value dict_items(const Call *call) {
    if (call->self.kind != VALUE_DICT) value_reject(call->rt, call->self, "a dict");
    return dict_view(call->rt, call->self.dict, VALUE_DICT_ITEMS);
}

static Value filter_items(const Call *call) {
    Value items = call->self.kind == VALUE_UNDEFINED ? input_items(call) : dict_items(call);
    items.kind = VALUE_GENERATOR;
    return items;
}

// Sorting goes by a tuple, of one key for each path in 'age,name'.
static Value sort_keys(Runtime *rt, Value item, Value paths, Value case_sensitive) {
    List keys = {0};
    while (paths.kind == VALUE_STRING) {
        size_t comma = text_find(rt, paths.text, text_of(","), SIDE_LEFT);
        if (comma == TEXT_NOT_FOUND) break;
        Value path = value_string(text_part(paths.text, 0, comma));
        list_push(rt, &keys, sort_key(rt, item, path, case_sensitive));
        paths.text = text_from(paths.text, comma + 1);
    }
    list_push(rt, &keys, sort_key(rt, item, paths, case_sensitive));
    return value_list(VALUE_TUPLE, &keys);
}

static Value sorted(Runtime *rt, Value items, Value paths, Value case_sensitive, Value reverse) {
    DictEntry *entries = JINJA_NEW(rt, DictEntry, items.count);
    for (size_t i = 0; i < items.count; i++) {
        Value item = value_at(items, i);
        entries[i] = (DictEntry){sort_keys(rt, item, paths, case_sensitive), item};
    }
    dict_sort_entries(rt, entries, items.count, value_is_true(reverse));
    List list = {0};
    for (size_t i = 0; i < items.count; i++) list_push(rt, &list, entries[i].value);
    return value_list(VALUE_LIST, &list);
}

static Value filter_sort(const Call *call) {
    return sorted(call->rt, input_items(call), call->at[2], call->at[1], call->at[0]);
}

static Value filter_dictsort(const Call *call) {
    Text by = value_is_given(call->at[1]) ? value_to_text(call->rt, call->at[1]) : text_of("key");
    if (!text_is(by, "key") && !text_is(by, "value"))
        jinja_fail(call->rt, "dictsort goes by 'key' or 'value'");
    Value position = value_integer(text_is(by, "value"));
    return sorted(call->rt, dict_items(call), position, call->at[0], call->at[2]);
}

static Value filter_unique(const Call *call) {
    Runtime *rt = call->rt;
    Value items = input_items(call);
    Dict firsts = {0};
    for (size_t i = 0; i < items.count; i++) {
        Value item = value_at(items, i), key = sort_key(rt, item, call->at[1], call->at[0]);
        if (!dict_find(rt, &firsts, key)) dict_set(rt, &firsts, key, item);
    }
    Value unique = dict_view(rt, &firsts, VALUE_DICT_VALUES);
    unique.kind = VALUE_GENERATOR;
    return unique;
}

static Value filter_extreme(const Call *call) {
    Runtime *rt = call->rt;
    Value items = input_items(call);
    DictEntry best = {.value = value_undefined(text_of(""))};
    for (size_t i = 0; i < items.count; i++) {
        Value item = value_at(items, i), key = sort_key(rt, item, call->at[1], call->at[0]);
        if (!i || value_operate(rt, (Operator)call->variant, key, best.key).integer)
            best = (DictEntry){key, item};
    }
    return best.value;
}

static Value filter_batch(const Call *call) {
    Runtime *rt = call->rt;
    Value items = input_items(call);
    int64_t size = value_to_integer(rt, call->at[0]);
    if (size < 1) jinja_fail(rt, "a batch needs a size of 1 or more");
    List batches = {0};
    for (size_t i = 0; i < items.count;) {
        List batch = {0};
        while ((int64_t)batch.count < size && (i < items.count || value_is_given(call->at[1])))
            list_push(rt, &batch, i < items.count ? value_at(items, i++) : call->at[1]);
        list_push(rt, &batches, value_list(VALUE_LIST, &batch));
    }
    return value_list(VALUE_GENERATOR, &batches);
}

// Applies the filter or test that the positional argument `index` names, with those after it.
static Value apply_named(const Call *call, size_t index, const Builtin *(*find)(Text), Value item) {
    Arguments rest = *call->all;
    Text name = value_to_text(call->rt, rest.positional.items[index]);
    const Builtin *builtin = find(name);
    if (!builtin) jinja_fail(call->rt, "there is no filter or test '%.*s'", SLICE_ARGS(name));
    rest.positional.items += index + 1;
    rest.positional.count -= index + 1;
    jinja_spend(call->rt, 4); // for the search
    jinja_enter(call->rt);
    Value result = jinja_call_builtin(call->rt, builtin, &item, &rest);
    jinja_leave(call->rt);
    return result;
}

static Value filter_map(const Call *call) {
    List list = {0};
    if (!value_is_true(call->self)) return value_list(VALUE_GENERATOR, &list);
    if (!call->all->positional.count) {
        if (!value_is_given(call->at[0]))
            jinja_fail(call->rt, "map needs a filter or an attribute");
        return pick_all(call, call->at[0], call->at[1]);
    }
    Value items = input_items(call);
    for (size_t i = 0; i < items.count; i++)
        list_push(call->rt, &list, apply_named(call, 0, jinja_find_filter, value_at(items, i)));
    return value_list(VALUE_GENERATOR, &list);
}

enum { SELECT_PASSING = 1, SELECT_BY_ATTRIBUTE = 2 };

static Value filter_select(const Call *call) {
    List list = {0};
    if (!value_is_true(call->self)) return value_list(VALUE_GENERATOR, &list);
    Value items = input_items(call);
    size_t test = call->variant & SELECT_BY_ATTRIBUTE ? 1 : 0; // its place among the arguments
    for (size_t i = 0; i < items.count; i++) {
        jinja_spend(call->rt, 1);
        Value item = value_at(items, i), verdict = pick(call->rt, item, call->at[0]);
        if (test < call->all->positional.count)
            verdict = apply_named(call, test, jinja_find_test, verdict);
        if (value_is_true(verdict) == (call->variant & SELECT_PASSING))
            list_push(call->rt, &list, item);
    }
    return value_list(VALUE_GENERATOR, &list);
}

const Builtin JINJA_SEQUENCE_FILTERS[] = {
    {"length", .run = filter_length},
    {"count", .run = filter_length},
    {"list", .run = filter_list},
    {"first", filter_end, .variant = SIDE_LEFT},
    {"last", filter_end, .variant = SIDE_RIGHT},
    {"reverse", .run = filter_reverse},
    {"join", filter_join, .parameters = {"d", "attribute"}},
    {"sum", filter_sum, .parameters = {"attribute", "start"}},
    {"items", .run = filter_items},
    {"sort", filter_sort, .parameters = {"reverse", "case_sensitive", "attribute"}},
    {"dictsort", filter_dictsort, .parameters = {"case_sensitive", "by", "reverse"}},
    {"unique", filter_unique, .parameters = {"case_sensitive", "attribute"}},
    {"min", filter_extreme, {"case_sensitive", "attribute"}, .variant = OPERATOR_LESS},
    {"max", filter_extreme, {"case_sensitive", "attribute"}, .variant = OPERATOR_GREATER},
    {"batch", filter_batch, {"linecount", "fill_with"}, .required = 1},
    {"map", filter_map, {"attribute", "default"}, .is_variadic = true},
    {"select", filter_select, .variant = SELECT_PASSING, .is_variadic = true},
    {"reject", filter_select, .is_variadic = true},
    {"selectattr", filter_select, {"attribute"}, 1, SELECT_BY_ATTRIBUTE | SELECT_PASSING, true},
    {"rejectattr", filter_select, {"attribute"}, 1, SELECT_BY_ATTRIBUTE, true},
    {0},
};
