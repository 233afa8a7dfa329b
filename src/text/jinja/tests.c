// The tests that follow `is`.
#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/print.h"
#include "text/jinja/unicode.h"

#define KIND(name) (1 << VALUE_##name)

static Value test_kind(const Call *call) {
    return value_boolean(call->variant & 1 << call->self.kind);
}

static Value test_boolean(const Call *call) {
    return value_boolean(call->self.kind == VALUE_BOOLEAN && call->self.integer == call->variant);
}

static Value test_iterable(const Call *call) {
    return value_boolean(value_is_iterable(call->self));
}

static Value test_operator(const Call *call) {
    return value_operate(call->rt, (Operator)call->variant, call->self, call->at[0]);
}

static Value test_remainder(const Call *call) {
    Value divisor = call->at[0].kind == VALUE_ABSENT ? value_integer(2) : call->at[0];
    Value remainder = value_operate(call->rt, OPERATOR_MODULO, call->self, divisor);
    return value_boolean(value_equal(call->rt, remainder, value_integer(call->variant)));
}

static Value test_case(const Call *call) {
    Text text = value_str(call->rt, call->self);
    return value_boolean(text_has_case(call->rt, text, (LetterCase)call->variant));
}

static Value test_same(const Call *call) {
    Value a = call->self, b = call->at[0];
    if (a.kind != b.kind || a.kind == VALUE_UNDEFINED) return value_boolean(false);
    if (a.kind == VALUE_DICT) return value_boolean(a.dict == b.dict);
    if (a.kind == VALUE_LIST) return value_boolean(a.items == b.items && a.count == b.count);
    return value_boolean(value_equal(call->rt, a, b));
}

static Value test_escaped(const Call *call) {
    return value_boolean(call->self.is_markup);
}

static Value test_is_filter(const Call *call) {
    return value_boolean(call->self.kind == VALUE_STRING && jinja_find_filter(call->self.text));
}

static Value test_is_test(const Call *call) {
    return value_boolean(call->self.kind == VALUE_STRING && jinja_find_test(call->self.text));
}

#define COMPARISON(name, op) \
    { name, test_operator, {"other"}, 1, .variant = OPERATOR_##op }

const Builtin JINJA_TESTS[] = {
    {"defined", test_kind, .variant = ~KIND(UNDEFINED)},
    {"undefined", test_kind, .variant = KIND(UNDEFINED)},
    {"none", test_kind, .variant = KIND(NONE)},
    {"boolean", test_kind, .variant = KIND(BOOLEAN)},
    {"integer", test_kind, .variant = KIND(INTEGER)},
    {"float", test_kind, .variant = KIND(FLOAT)},
    {"number", test_kind, .variant = KIND(BOOLEAN) | KIND(INTEGER) | KIND(FLOAT)},
    {"string", test_kind, .variant = KIND(STRING)},
    {"mapping", test_kind, .variant = KIND(DICT)},
    {"sequence", test_kind,
     .variant =
         KIND(UNDEFINED) | KIND(STRING) | KIND(LIST) | KIND(TUPLE) | KIND(RANGE) | KIND(DICT)},
    {"callable", test_kind, .variant = KIND(UNDEFINED) | KIND(LOOP) | KIND(MACRO) | KIND(BUILTIN)},
    {"iterable", .run = test_iterable},
    {"true", test_boolean, .variant = true},
    {"false", test_boolean, .variant = false},
    {"even", test_remainder, .variant = 0},
    {"odd", test_remainder, .variant = 1},
    {"divisibleby", test_remainder, {"num"}, .required = 1},
    {"lower", test_case, .variant = CASE_LOWER},
    {"upper", test_case, .variant = CASE_UPPER},
    {"sameas", test_same, {"other"}, .required = 1},
    {"escaped", .run = test_escaped},
    {"filter", .run = test_is_filter},
    {"test", .run = test_is_test},
    COMPARISON("in", IN),
    COMPARISON("==", EQUAL),
    COMPARISON("eq", EQUAL),
    COMPARISON("equalto", EQUAL),
    COMPARISON("!=", NOT_EQUAL),
    COMPARISON("ne", NOT_EQUAL),
    COMPARISON("<", LESS),
    COMPARISON("lt", LESS),
    COMPARISON("lessthan", LESS),
    COMPARISON("<=", LESS_EQUAL),
    COMPARISON("le", LESS_EQUAL),
    COMPARISON(">", GREATER),
    COMPARISON("gt", GREATER),
    COMPARISON("greaterthan", GREATER),
    COMPARISON(">=", GREATER_EQUAL),
    COMPARISON("ge", GREATER_EQUAL),
    {0},
};
