// Cuts a template into tokens, with Jinja's trim_blocks and lstrip_blocks on.
#pragma once

#include "text/jinja/value.h"

typedef enum {
    LEXEME_END,
    LEXEME_TEXT,
    LEXEME_OPEN_OUTPUT,    // {{
    LEXEME_OPEN_STATEMENT, // {%
    LEXEME_CLOSE,          // }} or %}, whichever matches
    LEXEME_NAME,
    LEXEME_SYMBOL,
    LEXEME_LITERAL, // a string or a number
} LexemeKind;

typedef struct {
    LexemeKind kind;
    int line;
    Text text;   // as it stands in the source
    Value value; // of a literal
} Lexeme;

// A copy can read ahead without moving the original.
typedef struct {
    Runtime *rt;
    Text source;
    size_t at;
    int line;
    char closer;  // inside a tag, the first byte of its end: } or %
    int brackets; // open within the tag, where }} may close two dicts
} Lexer;

// Copies the source into the arena, with \n for every line end and without the last one.
Lexer jinja_lexer(Runtime *rt, Slice source);
Lexeme jinja_next_lexeme(Lexer *lexer);
