// Filters, tests, methods and global functions. Each is a row of a table that ends in a zeroed one.
#pragma once

#include "text/jinja/dict.h"

enum { MOST_PARAMETERS = 4 };

// The items of `positional` may be on the caller's stack: copy them to keep them.
typedef struct {
    List positional;
    Dict keywords;
} Arguments;

typedef struct {
    Runtime *rt;
    Value self;                // what is filtered or tested, or whose method this is
    Value at[MOST_PARAMETERS]; // an argument for each parameter, or VALUE_ABSENT
    const Arguments *all;      // for a variadic builtin
    int variant;
} Call;

typedef struct Builtin {
    const char *name;
    Value (*run)(const Call *call);
    const char *parameters[MOST_PARAMETERS];
    int required;     // the first so many parameters
    int variant;      // tells apart the rows that share a function
    bool is_variadic; // takes any arguments, and reads them from `all`
} Builtin;

extern const Builtin JINJA_FILTERS[], JINJA_SEQUENCE_FILTERS[], JINJA_TESTS[], JINJA_FUNCTIONS[];
extern const Builtin JINJA_STRING_METHODS[], JINJA_LIST_METHODS[], JINJA_DICT_METHODS[];
extern const Builtin JINJA_LOOP_METHODS[];

// NULL if there is none of that name.
const Builtin *jinja_find_filter(Text name);
const Builtin *jinja_find_test(Text name);
const Builtin *jinja_find_function(Text name);
const Builtin *jinja_find_method(Value object, Text name);

// `self` is NULL for a function.
Value jinja_call_builtin(Runtime *rt, const Builtin *builtin, const Value *self,
                         const Arguments *arguments);
