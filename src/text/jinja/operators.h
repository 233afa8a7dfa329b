// Python's operators, and the sandbox's way to an attribute or an item.
#pragma once

#include "text/jinja/value.h"

typedef enum {
    OPERATOR_EQUAL,
    OPERATOR_NOT_EQUAL,
    OPERATOR_LESS,
    OPERATOR_LESS_EQUAL,
    OPERATOR_GREATER,
    OPERATOR_GREATER_EQUAL,
    OPERATOR_IN,
    OPERATOR_NOT_IN,
    OPERATOR_ADD,
    OPERATOR_SUBTRACT,
    OPERATOR_CONCATENATE,
    OPERATOR_MULTIPLY,
    OPERATOR_DIVIDE,
    OPERATOR_FLOOR_DIVIDE,
    OPERATOR_MODULO,
    OPERATOR_POWER,
} Operator;

Value value_operate(Runtime *rt, Operator op, Value a, Value b);

// object.name prefers a method to an item, and object[key] an item to a method.
Value value_attribute(Runtime *rt, Value object, Text name);
Value value_item(Runtime *rt, Value object, Value key);
// object[start:stop:step], where any of the three may be none.
Value value_slice(Runtime *rt, Value object, const Value bounds[3]);
