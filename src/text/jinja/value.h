// A template's values, which behave as Python's do. They are passed by value and share their
// contents, since nothing but a namespace can be changed once it is made.
#pragma once

#include "text/jinja/text.h"

typedef enum {
    VALUE_ABSENT, // an argument that was not given; templates never see it
    VALUE_UNDEFINED,
    VALUE_NONE,
    VALUE_BOOLEAN,
    VALUE_INTEGER,
    VALUE_FLOAT,
    VALUE_STRING,
    VALUE_LIST, // from here to VALUE_RANGE, values have a `count`
    VALUE_TUPLE,
    VALUE_DICT_KEYS,
    VALUE_DICT_VALUES,
    VALUE_DICT_ITEMS,
    VALUE_GENERATOR, // what map, select and their like return
    VALUE_RANGE,
    VALUE_DICT,
    VALUE_NAMESPACE,
    VALUE_LOOP,
    VALUE_MACRO,
    VALUE_BUILTIN,
} ValueKind;

typedef struct Value Value;

// Builds a sequence. Like a Writer, it never changes the items that it already holds.
typedef struct {
    Value *items;
    size_t count, capacity;
} List;

struct Value {
    ValueKind kind;
    bool is_markup; // a string that went through `safe`: + escapes the other side as HTML
    union {
        int64_t integer; // a boolean's too
        double real;
        struct {
            Text text;      // a string, or the name of what is undefined
            Writer *writer; // where the string was built, if + may go on writing there
        };
        struct {
            size_t count;
            union {
                struct {
                    const Value *items;
                    List *list; // likewise
                };
                struct {
                    int64_t start, step; // a range
                };
            };
        };
        struct Dict *dict; // a namespace's too
        struct Loop *loop;
        struct {
            const struct Node *definition; // a macro
            struct Scope *closure;
        };
        struct {
            const struct Builtin *builtin;
            const Value *self; // for a method
        };
    };
};

static inline Value value_undefined(Text name) {
    return (Value){.kind = VALUE_UNDEFINED, .text = name};
}

static inline Value value_none(void) {
    return (Value){.kind = VALUE_NONE};
}

static inline Value value_boolean(bool truth) {
    return (Value){.kind = VALUE_BOOLEAN, .integer = truth};
}

static inline Value value_integer(int64_t integer) {
    return (Value){.kind = VALUE_INTEGER, .integer = integer};
}

static inline Value value_float(double real) {
    return (Value){.kind = VALUE_FLOAT, .real = real};
}

static inline Value value_string(Text text) {
    return (Value){.kind = VALUE_STRING, .text = text};
}

static inline Value value_of(const char *text) {
    return value_string(text_of(text));
}

static inline Value value_list(ValueKind kind, const List *list) {
    return (Value){.kind = kind, .count = list->count, .items = list->items};
}

static inline bool value_is_integral(Value value) {
    return value.kind == VALUE_BOOLEAN || value.kind == VALUE_INTEGER;
}

static inline bool value_is_number(Value value) {
    return value_is_integral(value) || value.kind == VALUE_FLOAT;
}

static inline bool value_has_count(Value value) {
    return value.kind >= VALUE_LIST && value.kind <= VALUE_RANGE;
}

static inline bool value_is_indexed(Value value) {
    return value.kind == VALUE_LIST || value.kind == VALUE_TUPLE || value.kind == VALUE_RANGE;
}

// For optional arguments, where none stands for the default.
static inline bool value_is_given(Value value) {
    return value.kind != VALUE_ABSENT && value.kind != VALUE_NONE;
}

// An item of a value that has a count.
static inline Value value_at(Value sequence, size_t index) {
    if (sequence.kind != VALUE_RANGE) return sequence.items[index];
    return value_integer((int64_t)((uint64_t)sequence.start + index * (uint64_t)sequence.step));
}

const char *value_type_name(Value value);
// Fails with "expected EXPECTED, not TYPE", or by naming what is undefined.
_Noreturn void value_reject(Runtime *rt, Value value, const char *expected);
// These fail on a value of another type.
int64_t value_to_integer(Runtime *rt, Value value);
int64_t value_to_integer_or(Runtime *rt, Value value, int64_t fallback);
double value_to_real(Runtime *rt, Value value);
Text value_to_text(Runtime *rt, Value value);

bool value_is_true(Value value);
bool value_is_iterable(Value value);
int64_t value_length(Runtime *rt, Value value);
// What iterating over the value yields, as a value that has a count.
Value value_iterate(Runtime *rt, Value value);
bool value_equal(Runtime *rt, Value a, Value b);
bool value_less(Runtime *rt, Value a, Value b);

void list_push(Runtime *rt, List *list, Value item);
void list_extend(Runtime *rt, List *list, Value iterable);
void list_reverse(List *list);
Value value_tuple(Runtime *rt, const Value *items, size_t count);
// range(start, stop, step)
Value value_range(Runtime *rt, int64_t start, int64_t stop, int64_t step);
