#include "text/jinja/builtins.h"
#include "text/jinja/interpreter.h"
#include "text/jinja/operators.h"

static Value find_attribute(Runtime *rt, Value object, Text name) {
    const Builtin *method = jinja_find_method(object, name);
    if (method) {
        Value *self = JINJA_NEW(rt, Value, 1);
        *self = object;
        return (Value){.kind = VALUE_BUILTIN, .builtin = method, .self = self};
    }
    if (object.kind == VALUE_LOOP) return jinja_loop_attribute(object.loop, name);
    const Value *member =
        object.kind == VALUE_NAMESPACE ? dict_find(rt, object.dict, value_string(name)) : NULL;
    return member ? *member : value_undefined(name);
}

static bool find_character(Runtime *rt, Text text, int64_t index, Value *item) {
    size_t start = text_offset(rt, text, index), end = start;
    if (start >= text.size) return false;
    text_next(text, &end);
    *item = value_string(text_part(text, start, end));
    return true;
}

static bool find_item(Runtime *rt, Value object, Value key, Value *item) {
    if (object.kind == VALUE_UNDEFINED) value_reject(rt, object, "something to look into");
    if (object.kind == VALUE_DICT) {
        const Value *found = dict_find(rt, object.dict, key);
        if (found) *item = *found;
        return found != NULL;
    }
    if (!value_is_integral(key)) return false;
    if (object.kind == VALUE_STRING) return find_character(rt, object.text, key.integer, item);
    if (!value_is_indexed(object)) return false;
    int64_t count = (int64_t)object.count, index = key.integer + (key.integer < 0 ? count : 0);
    if (index < 0 || index >= count) return false;
    *item = value_at(object, (size_t)index);
    return true;
}

Value value_attribute(Runtime *rt, Value object, Text name) {
    Value value = find_attribute(rt, object, name);
    if (value.kind == VALUE_UNDEFINED) find_item(rt, object, value_string(name), &value);
    return value;
}

Value value_item(Runtime *rt, Value object, Value key) {
    Value item;
    if (find_item(rt, object, key, &item)) return item;
    return key.kind == VALUE_STRING ? find_attribute(rt, object, key.text)
                                    : value_undefined(text_of(""));
}

static int64_t slice_bound(Runtime *rt, Value bound, int64_t fallback, int64_t count,
                           int64_t step) {
    int64_t index = value_to_integer_or(rt, bound, fallback);
    if (index < 0) return MAX(index + count, step < 0 ? -1 : 0);
    return MIN(index, step < 0 ? count - 1 : count);
}

static Value slice_indexes(Runtime *rt, int64_t count, const Value bounds[3], int64_t step) {
    int64_t start = slice_bound(rt, bounds[0], step < 0 ? INT64_MAX : 0, count, step);
    int64_t stop = slice_bound(rt, bounds[1], step < 0 ? INT64_MIN : INT64_MAX, count, step);
    return value_range(rt, start, stop, step);
}

static Value slice_items(Runtime *rt, Value sequence, const Value bounds[3], int64_t step) {
    Value indexes = slice_indexes(rt, (int64_t)sequence.count, bounds, step);
    ValueKind kind = sequence.kind == VALUE_RANGE ? VALUE_LIST : sequence.kind;
    if (step == 1 && indexes.count && sequence.kind != VALUE_RANGE)
        return (Value){
            .kind = kind, .count = indexes.count, .items = sequence.items + indexes.start};
    List list = {0};
    for (size_t i = 0; i < indexes.count; i++)
        list_push(rt, &list, value_at(sequence, (size_t)value_at(indexes, i).integer));
    return value_list(kind, &list);
}

// Walks the text itself: a list of its characters would be forty times as large.
static Text slice_text(Runtime *rt, Text text, const Value bounds[3], int64_t step) {
    if (step == 1)
        return text_slice(rt, text, value_to_integer_or(rt, bounds[0], 0),
                          value_to_integer_or(rt, bounds[1], INT64_MAX));
    Value indexes = slice_indexes(rt, text_length(rt, text), bounds, step);
    Writer out = {.rt = rt};
    size_t start = indexes.count ? text_offset(rt, text, indexes.start) : 0;
    for (size_t i = 0; i < indexes.count; i++) {
        if (i && step > 0) start += text_offset(rt, text_from(text, start), step);
        if (i && step < 0) start = text_offset(rt, text_part(text, 0, start), step);
        size_t end = start;
        text_next(text, &end);
        write_text(&out, text_part(text, start, end));
    }
    return writer_text(&out);
}

Value value_slice(Runtime *rt, Value object, const Value bounds[3]) {
    int64_t step = value_to_integer_or(rt, bounds[2], 1);
    if (object.kind == VALUE_STRING) return value_string(slice_text(rt, object.text, bounds, step));
    if (!value_is_indexed(object)) value_reject(rt, object, "a string or a list to slice");
    return slice_items(rt, object, bounds, step);
}
