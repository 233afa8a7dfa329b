// Values as text: Python's str, repr and json.dumps.
#pragma once

#include "text/jinja/value.h"

typedef struct {
    bool ensure_ascii, sort_keys;
    bool is_indented;
    Text indent, item_separator, key_separator;
} JsonStyle;

Text value_str(Runtime *rt, Value value);
Text value_repr(Runtime *rt, Value value);
Text value_json(Runtime *rt, Value value, const JsonStyle *style);
// The items as text, with the separator between them.
Text value_join(Runtime *rt, Value iterable, Text separator);
