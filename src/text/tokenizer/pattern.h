// What tokenizer.json calls a pattern: a literal, or a regular expression in Oniguruma's dialect.
#pragma once

#include "base/error.h"
#include "base/slice.h"

typedef struct Pattern Pattern;

Pattern *pattern_compile(Slice source, bool is_regex, Error *error);
void pattern_free(Pattern *pattern);

// Walks the matches in a text of valid UTF-8. Set `text` and leave the rest zero.
typedef struct {
    Slice text;
    size_t start, end; // of the last match
    bool begun, failed;
} Search;

// Returns false after the last match, or with `failed` and the error set.
bool pattern_next(Pattern *pattern, Search *search, Error *error);
