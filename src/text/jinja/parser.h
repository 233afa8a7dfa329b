// What the statement parser and the expression parser share.
#pragma once

#include "text/jinja/lexer.h"
#include "text/jinja/syntax.h"

typedef struct {
    Runtime *rt;
    Lexer lexer;
    Lexeme current;
    bool in_loop;
    unsigned uses; // by the macro being parsed
} Parser;

typedef Node *ParseRule(Parser *parser);

Node *parser_node(Parser *parser, NodeKind kind);
// Adds a node to a chain, and returns the chain's new end.
Node **parser_append(Node **end, Node *node);
Lexeme parser_advance(Parser *parser);
// These three match a name or a symbol.
bool parser_at(const Parser *parser, const char *text);
bool parser_accept(Parser *parser, const char *text);
void parser_expect(Parser *parser, const char *text);
Text parser_expect_name(Parser *parser);
_Noreturn void parser_reject(Parser *parser, const char *expected);

Node *parser_expression(Parser *parser);
// An expression that leaves a following `if` alone.
Node *parser_disjunction(Parser *parser);
// One item, or a tuple without brackets.
Node *parser_tuple(Parser *parser, ParseRule *item);
// One filter and its arguments, after the bar.
Node *parser_filter(Parser *parser, Node *input);
