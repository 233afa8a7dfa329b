#include "text/jinja/parser.h"

#include <stdio.h>

Node *parser_node(Parser *parser, NodeKind kind) {
    Node *node = JINJA_NEW(parser->rt, Node, 1);
    node->kind = kind;
    node->line = parser->current.line;
    return node;
}

Node **parser_append(Node **end, Node *node) {
    *end = node;
    return &node->next;
}

Lexeme parser_advance(Parser *parser) {
    Lexeme passed = parser->current;
    parser->current = jinja_next_lexeme(&parser->lexer);
    return passed;
}

bool parser_at(const Parser *parser, const char *text) {
    LexemeKind kind = parser->current.kind;
    return (kind == LEXEME_NAME || kind == LEXEME_SYMBOL) && text_is(parser->current.text, text);
}

bool parser_accept(Parser *parser, const char *text) {
    if (!parser_at(parser, text)) return false;
    parser_advance(parser);
    return true;
}

void parser_reject(Parser *parser, const char *expected) {
    Runtime *rt = parser->rt;
    if (parser->current.kind == LEXEME_END) jinja_fail(rt, "expected %s before the end", expected);
    Text found = text_strip(rt, parser->current.text, NULL, SIDE_BOTH);
    jinja_fail(rt, "expected %s, not '%.*s'", expected, SLICE_ARGS(found));
}

void parser_expect(Parser *parser, const char *text) {
    if (parser_accept(parser, text)) return;
    char quoted[16];
    snprintf(quoted, sizeof quoted, "'%s'", text);
    parser_reject(parser, quoted);
}

Text parser_expect_name(Parser *parser) {
    if (parser->current.kind != LEXEME_NAME) parser_reject(parser, "a name");
    return parser_advance(parser).text;
}
