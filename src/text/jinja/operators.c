#include "text/jinja/operators.h"

#include <math.h>

#include "text/jinja/format.h"
#include "text/jinja/print.h"

static bool contains(Runtime *rt, Value container, Value item) {
    if (container.kind == VALUE_STRING)
        return text_find(rt, container.text, value_to_text(rt, item), SIDE_LEFT) != TEXT_NOT_FOUND;
    if (container.kind == VALUE_DICT) {
        dict_check_key(rt, item);
        return dict_find(rt, container.dict, item) != NULL;
    }
    Value items = value_iterate(rt, container);
    for (size_t i = 0; i < items.count; i++)
        if (value_equal(rt, value_at(items, i), item)) return true;
    return false;
}

static bool compare(Runtime *rt, Operator op, Value a, Value b) {
    switch (op) {
    case OPERATOR_EQUAL: return value_equal(rt, a, b);
    case OPERATOR_NOT_EQUAL: return !value_equal(rt, a, b);
    case OPERATOR_LESS: return value_less(rt, a, b);
    case OPERATOR_LESS_EQUAL: return value_less(rt, a, b) || value_equal(rt, a, b);
    case OPERATOR_GREATER: return value_less(rt, b, a);
    case OPERATOR_GREATER_EQUAL: return value_less(rt, b, a) || value_equal(rt, a, b);
    default: return contains(rt, b, a) == (op == OPERATOR_IN);
    }
}

// When the left side is the last thing that its writer wrote, the right side goes after it in
// place. That keeps `ns.text = ns.text + piece` linear, in an arena that frees nothing.
static Value concatenate(Runtime *rt, Value left, Text right) {
    Writer *writer = left.writer;
    if (!writer || left.text.size != writer->size) {
        writer = JINJA_NEW(rt, Writer, 1);
        writer->rt = rt;
        write_text(writer, left.text);
    }
    write_text(writer, right);
    return (Value){.kind = VALUE_STRING, .text = writer_text(writer), .writer = writer};
}

// In place where it can be, as for strings.
static Value add_lists(Runtime *rt, Value left, Value right) {
    if (right.kind != left.kind) value_reject(rt, right, value_type_name(left));
    List *list = left.list;
    if (!list || left.count != list->count) {
        list = JINJA_NEW(rt, List, 1);
        list_extend(rt, list, left);
    }
    list_extend(rt, list, right);
    return (Value){.kind = left.kind, .count = list->count, .items = list->items, .list = list};
}

static Value add_strings(Runtime *rt, Value left, Value right) {
    Text text = value_to_text(rt, right);
    if (left.is_markup && !right.is_markup) text = text_escape_html(rt, text);
    if (right.is_markup && !left.is_markup) left = value_string(text_escape_html(rt, left.text));
    Value sum = concatenate(rt, left, text);
    sum.is_markup = left.is_markup || right.is_markup;
    return sum;
}

static bool is_repeatable(Value value) {
    return value.kind == VALUE_STRING || value.kind == VALUE_LIST || value.kind == VALUE_TUPLE;
}

static Value repeat(Runtime *rt, Value value, Value count) {
    int64_t times = value_to_integer(rt, count);
    if (value.kind == VALUE_STRING) {
        Writer out = {.rt = rt};
        write_repeated(&out, value.text, times);
        return value_string(writer_text(&out));
    }
    List list = {0};
    for (; value.count && times > 0; times--) list_extend(rt, &list, value);
    return value_list(value.kind, &list);
}

static bool power_overflows(int64_t base, int64_t exponent, int64_t *result) {
    for (*result = 1; exponent; exponent >>= 1) {
        if (exponent & 1 && __builtin_mul_overflow(*result, base, result)) return true;
        if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) return true;
    }
    return false;
}

// Python rounds a quotient down, so a remainder has the sign of the divisor.
static bool division_overflows(Operator op, int64_t a, int64_t b, int64_t *result) {
    if (b == -1) return __builtin_mul_overflow(a, op == OPERATOR_MODULO ? 0 : -1, result);
    bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
    *result = op == OPERATOR_MODULO ? a % b + (rounded_up ? b : 0) : a / b - rounded_up;
    return false;
}

static int64_t integer_arithmetic(Runtime *rt, Operator op, int64_t a, int64_t b) {
    int64_t result;
    bool overflows = op == OPERATOR_ADD        ? __builtin_add_overflow(a, b, &result)
                     : op == OPERATOR_SUBTRACT ? __builtin_sub_overflow(a, b, &result)
                     : op == OPERATOR_MULTIPLY ? __builtin_mul_overflow(a, b, &result)
                     : op == OPERATOR_POWER    ? power_overflows(a, b, &result)
                                               : division_overflows(op, a, b, &result);
    if (overflows) jinja_fail(rt, "an integer does not fit in 64 bits");
    return result;
}

static double float_modulo(Runtime *rt, double a, double b) {
    jinja_spend(rt, 200); // fmod may take a turn for each bit of the quotient
    double remainder = fmod(a, b);
    if (remainder == 0) return copysign(0, b);
    return (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

static double float_arithmetic(Runtime *rt, Operator op, double a, double b) {
    switch (op) {
    case OPERATOR_ADD: return a + b;
    case OPERATOR_SUBTRACT: return a - b;
    case OPERATOR_MULTIPLY: return a * b;
    case OPERATOR_DIVIDE: return a / b;
    case OPERATOR_FLOOR_DIVIDE: return copysign(round((a - float_modulo(rt, a, b)) / b), a / b);
    case OPERATOR_MODULO: return float_modulo(rt, a, b);
    default: return pow(a, b);
    }
}

static Value arithmetic(Runtime *rt, Operator op, Value a, Value b) {
    double x = value_to_real(rt, a), y = value_to_real(rt, b);
    bool divides = op >= OPERATOR_DIVIDE && op <= OPERATOR_MODULO;
    bool inverts = op == OPERATOR_POWER && y < 0;
    if ((divides && !value_is_true(b)) || (inverts && x == 0)) jinja_fail(rt, "division by zero");
    if (value_is_integral(a) && value_is_integral(b) && op != OPERATOR_DIVIDE && !inverts)
        return value_integer(integer_arithmetic(rt, op, a.integer, b.integer));
    return value_float(float_arithmetic(rt, op, x, y));
}

Value value_operate(Runtime *rt, Operator op, Value a, Value b) {
    if (op <= OPERATOR_NOT_IN) return value_boolean(compare(rt, op, a, b));
    if (op == OPERATOR_CONCATENATE) {
        Value left = a.kind == VALUE_STRING ? a : value_string(value_str(rt, a));
        return concatenate(rt, left, value_str(rt, b));
    }
    if (op == OPERATOR_ADD && a.kind == VALUE_STRING) return add_strings(rt, a, b);
    if (op == OPERATOR_ADD && is_repeatable(a)) return add_lists(rt, a, b);
    if (op == OPERATOR_MULTIPLY && is_repeatable(a)) return repeat(rt, a, b);
    if (op == OPERATOR_MULTIPLY && is_repeatable(b)) return repeat(rt, b, a);
    if (op == OPERATOR_MODULO && a.kind == VALUE_STRING)
        return value_string(format_percent(rt, a.text, b));
    return arithmetic(rt, op, a, b);
}
