// A parsed template. It never changes, so any number of renders can share it.
#pragma once

#include "text/jinja/operators.h"

typedef enum {
    // Expressions
    NODE_CONSTANT,    // value
    NODE_NAME,        // name
    NODE_LIST,        // [items]
    NODE_TUPLE,       // (items)
    NODE_DICT,        // {items}, keys and values in turn
    NODE_ATTRIBUTE,   // left.name
    NODE_ITEM,        // left[right]
    NODE_SLICE,       // left[items], always three
    NODE_CALL,        // left(items)
    NODE_FILTER,      // left | name(items)
    NODE_TEST,        // left is name(items)
    NODE_NOT,         // not left
    NODE_SIGN,        // op left
    NODE_BINARY,      // left op right
    NODE_COMPARISON,  // left, then items that each hold an op and a right
    NODE_AND,         // left and right
    NODE_OR,          // left or right
    NODE_CONDITIONAL, // left if test else right
    NODE_CAPTURE,     // the text that body writes
    NODE_MACRO,       // name(items) body, where each item is a NODE_KEYWORD
    // Arguments
    NODE_KEYWORD,         // name=right
    NODE_SPREAD,          // *right
    NODE_SPREAD_KEYWORDS, // **right
    // Statements
    NODE_OUTPUT, // {{ right }}, or text
    NODE_SET,    // set left = right
    NODE_IF,     // items that each hold a body and, but for the else, a test
    NODE_FOR,    // for left in right if test: body, else items
    NODE_WITH,   // body, in a scope that starts with the NODE_SETs in items
    NODE_BREAK,
    NODE_CONTINUE,
} NodeKind;

// The names that a macro takes without declaring them, if its body mentions them.
enum { USES_VARARGS = 1, USES_KWARGS = 2, USES_CALLER = 4 };

typedef struct Node {
    NodeKind kind;
    int line;
    struct Node *next; // in a body, or among items
    struct Node *left, *right, *test, *body, *items;
    union {
        Value value;
        Text name;
    };
    union {
        Operator op;
        const struct Builtin *builtin; // of a filter or test; NULL if there is none of that name
        unsigned uses;                 // of a macro
        bool is_recursive;             // of a loop
    };
} Node;

// The first statement, or NULL if there is none.
const Node *jinja_parse_source(Runtime *rt, Slice source);
