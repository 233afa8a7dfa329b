// Runs a parsed template: evaluate.c, execute.c, macro.c and loop.c.
#pragma once

#include "text/jinja/builtins.h"
#include "text/jinja/syntax.h"

typedef struct Scope {
    struct Scope *parent; // or the next spare scope
    Dict variables;
    bool is_captured; // by a macro, which may outlive the block that defined it
    bool was_read;
} Scope;

typedef enum { JUMP_NONE, JUMP_BREAK, JUMP_CONTINUE } Jump;

typedef struct {
    Runtime *rt;
    Writer *out;
    Jump jump;           // on its way to the innermost loop
    Scope *spare_scopes; // reused, so that a turn of a loop allocates nothing
    uint64_t changes;    // to anything that outlives a scope
} Interpreter;

typedef struct Loop Loop;

Scope *jinja_open_scope(Interpreter *in, Scope *parent);
void jinja_close_scope(Interpreter *in, Scope *scope);
// To a name, a tuple of targets or a member of a namespace.
void jinja_assign(Interpreter *in, Scope *scope, const Node *target, Value value);

Value jinja_evaluate(Interpreter *in, Scope *scope, const Node *expression);
// Runs a chain of statements, until its end or a jump.
void jinja_execute(Interpreter *in, Scope *scope, const Node *first);
// Runs it, and returns what it writes.
Value jinja_capture(Interpreter *in, Scope *scope, const Node *first);
Value jinja_call_macro(Interpreter *in, Value macro, const Arguments *arguments);

void jinja_run_loop(Interpreter *in, Scope *scope, const Node *statement);
// loop.index and the like
Value jinja_loop_attribute(Loop *loop, Text name);
// loop(items), in a recursive loop
Value jinja_call_loop(Loop *loop, const Arguments *arguments);
