#include "text/jinja/value.h"

#include "text/jinja/dict.h"

const char *value_type_name(Value value) {
    static const char *const names[] = {
        [VALUE_ABSENT] = "nothing",
        [VALUE_UNDEFINED] = "Undefined",
        [VALUE_NONE] = "None",
        [VALUE_BOOLEAN] = "bool",
        [VALUE_INTEGER] = "int",
        [VALUE_FLOAT] = "float",
        [VALUE_STRING] = "str",
        [VALUE_LIST] = "list",
        [VALUE_TUPLE] = "tuple",
        [VALUE_DICT_KEYS] = "dict_keys",
        [VALUE_DICT_VALUES] = "dict_values",
        [VALUE_DICT_ITEMS] = "dict_items",
        [VALUE_GENERATOR] = "generator",
        [VALUE_RANGE] = "range",
        [VALUE_DICT] = "dict",
        [VALUE_NAMESPACE] = "Namespace",
        [VALUE_LOOP] = "LoopContext",
        [VALUE_MACRO] = "Macro",
        [VALUE_BUILTIN] = "function",
    };
    return names[value.kind];
}

void value_reject(Runtime *rt, Value value, const char *expected) {
    if (value.kind == VALUE_UNDEFINED && value.text.size)
        jinja_fail(rt, "'%.*s' is undefined", SLICE_ARGS(value.text));
    jinja_fail(rt, "expected %s, not %s", expected, value_type_name(value));
}

int64_t value_to_integer(Runtime *rt, Value value) {
    if (!value_is_integral(value)) value_reject(rt, value, "an integer");
    return value.integer;
}

int64_t value_to_integer_or(Runtime *rt, Value value, int64_t fallback) {
    return value_is_given(value) ? value_to_integer(rt, value) : fallback;
}

double value_to_real(Runtime *rt, Value value) {
    if (!value_is_number(value)) value_reject(rt, value, "a number");
    return value.kind == VALUE_FLOAT ? value.real : (double)value.integer;
}

Text value_to_text(Runtime *rt, Value value) {
    if (value.kind != VALUE_STRING) value_reject(rt, value, "a string");
    return value.text;
}

bool value_is_true(Value value) {
    switch (value.kind) {
    case VALUE_ABSENT:
    case VALUE_UNDEFINED:
    case VALUE_NONE: return false;
    case VALUE_BOOLEAN:
    case VALUE_INTEGER: return value.integer != 0;
    case VALUE_FLOAT: return value.real != 0;
    case VALUE_STRING: return value.text.size != 0;
    case VALUE_DICT: return value.dict->count != 0;
    case VALUE_GENERATOR: return true;
    default: return !value_has_count(value) || value.count != 0;
    }
}

bool value_is_iterable(Value value) {
    return value_has_count(value) || value.kind == VALUE_STRING || value.kind == VALUE_DICT ||
           value.kind == VALUE_UNDEFINED;
}

int64_t value_length(Runtime *rt, Value value) {
    if (value.kind == VALUE_UNDEFINED) return 0;
    if (value.kind == VALUE_STRING) return text_length(rt, value.text);
    if (value.kind == VALUE_DICT) return (int64_t)value.dict->count;
    if (!value_has_count(value) || value.kind == VALUE_GENERATOR)
        value_reject(rt, value, "something with a length");
    return (int64_t)value.count;
}

Value value_iterate(Runtime *rt, Value value) {
    if (!value_is_iterable(value)) value_reject(rt, value, "something to iterate over");
    if (value_has_count(value)) return value;
    if (value.kind == VALUE_DICT) return dict_view(rt, value.dict, VALUE_DICT_KEYS);
    List characters = {0};
    for (size_t end = 0; value.kind == VALUE_STRING && end < value.text.size;) {
        size_t start = end;
        text_next(value.text, &end);
        list_push(rt, &characters, value_string(text_part(value.text, start, end)));
    }
    return value_list(VALUE_LIST, &characters);
}

static size_t first_difference(Runtime *rt, Value a, Value b) {
    size_t i = 0;
    while (i < MIN(a.count, b.count) && value_equal(rt, value_at(a, i), value_at(b, i))) i++;
    return i;
}

static bool dicts_equal(Runtime *rt, const Dict *a, const Dict *b) {
    if (a == b || a->count != b->count) return a == b;
    for (size_t i = 0; i < a->count; i++) {
        const Value *other = dict_find(rt, b, a->entries[i].key);
        if (!other || !value_equal(rt, a->entries[i].value, *other)) return false;
    }
    return true;
}

static bool same_kind_equal(Runtime *rt, Value a, Value b) {
    if (value_has_count(a)) return a.count == b.count && first_difference(rt, a, b) == a.count;
    switch (a.kind) {
    case VALUE_STRING:
        if (a.text.size == b.text.size) jinja_spend(rt, a.text.size / 64);
        return slice_equal(text_bytes(a.text), text_bytes(b.text));
    case VALUE_DICT: return dicts_equal(rt, a.dict, b.dict);
    case VALUE_NAMESPACE: return a.dict == b.dict;
    case VALUE_LOOP: return a.loop == b.loop;
    case VALUE_MACRO: return a.definition == b.definition && a.closure == b.closure;
    case VALUE_BUILTIN: return a.builtin == b.builtin && a.self == b.self;
    default: return true;
    }
}

bool value_equal(Runtime *rt, Value a, Value b) {
    jinja_enter(rt);
    bool equal;
    if (value_is_integral(a) && value_is_integral(b))
        equal = a.integer == b.integer;
    else if (value_is_number(a) && value_is_number(b))
        equal = value_to_real(rt, a) == value_to_real(rt, b);
    else
        equal = a.kind == b.kind && same_kind_equal(rt, a, b);
    jinja_leave(rt);
    return equal;
}

bool value_less(Runtime *rt, Value a, Value b) {
    jinja_spend(rt, 1);
    while (a.kind == b.kind && (a.kind == VALUE_LIST || a.kind == VALUE_TUPLE)) {
        size_t i = first_difference(rt, a, b);
        if (i == a.count || i == b.count) return a.count < b.count;
        a = a.items[i];
        b = b.items[i];
    }
    if (value_is_integral(a) && value_is_integral(b)) return a.integer < b.integer;
    if (value_is_number(a)) return value_to_real(rt, a) < value_to_real(rt, b);
    if (a.kind != VALUE_STRING) value_reject(rt, a, "values that can be ordered");
    size_t shared = MIN(a.text.size, value_to_text(rt, b).size);
    jinja_spend(rt, shared / 64);
    int order = memcmp(a.text.data, b.text.data, shared); // UTF-8 sorts by code point
    return order ? order < 0 : a.text.size < b.text.size;
}

void list_push(Runtime *rt, List *list, Value item) {
    jinja_spend(rt, 1);
    if (list->count == list->capacity) {
        list->capacity = MAX(2 * list->capacity, 2);
        Value *items = JINJA_NEW(rt, Value, list->capacity);
        for (size_t i = 0; i < list->count; i++) items[i] = list->items[i];
        list->items = items;
    }
    list->items[list->count++] = item;
}

void list_extend(Runtime *rt, List *list, Value iterable) {
    Value items = value_iterate(rt, iterable);
    for (size_t i = 0; i < items.count; i++) list_push(rt, list, value_at(items, i));
}

void list_reverse(List *list) {
    for (size_t i = 0; i < list->count / 2; i++) {
        Value item = list->items[i];
        list->items[i] = list->items[list->count - 1 - i];
        list->items[list->count - 1 - i] = item;
    }
}

Value value_tuple(Runtime *rt, const Value *items, size_t count) {
    List list = {0};
    for (size_t i = 0; i < count; i++) list_push(rt, &list, items[i]);
    return value_list(VALUE_TUPLE, &list);
}

Value value_range(Runtime *rt, int64_t start, int64_t stop, int64_t step) {
    if (!step) jinja_fail(rt, "a step cannot be zero");
    Value range = {.kind = VALUE_RANGE, .count = 0, .start = start, .step = step};
    if (step > 0 && start < stop)
        range.count = ((uint64_t)stop - (uint64_t)start - 1) / (uint64_t)step + 1;
    if (step < 0 && start > stop)
        range.count = ((uint64_t)start - (uint64_t)stop - 1) / -(uint64_t)step + 1;
    return range;
}
