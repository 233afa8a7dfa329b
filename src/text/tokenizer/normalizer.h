// Rewrites the text between added tokens, before it is split into words.
#pragma once

#include "text/tokenizer/passage.h"
#include "text/tokenizer/pattern.h"
#include "text/tokenizer/unicode_form.h"

typedef struct {
    enum {
        NORMALIZE_FORM,
        NORMALIZE_PREPEND,
        NORMALIZE_REPLACE,
        NORMALIZE_SURROUND,
        NORMALIZE_LOWERCASE
    } kind;
    UnicodeForm form;
    Pattern *pattern;
    Buffer content; // what is prepended, or put in place of the pattern or around it
} NormalizerStep;

// A zeroed normalizer changes nothing.
typedef struct {
    NormalizerStep steps[16];
    size_t count;
    bool prepends;
} Normalizer;

bool normalizer_add_form(Normalizer *normalizer, UnicodeForm form, Error *error);
bool normalizer_add_prepend(Normalizer *normalizer, Slice content, Error *error);
bool normalizer_add_replace(Normalizer *normalizer, Slice pattern, bool is_regex, Slice content,
                            Error *error);
// Puts a space on each side of every match.
bool normalizer_add_spacing(Normalizer *normalizer, const char *regex, Error *error);
bool normalizer_add_lowercase(Normalizer *normalizer, Error *error);
void normalizer_free(Normalizer *normalizer);

// Points `passage` at its normal form, which lasts until `scratch` is used again. If the text
// `continues` other tokens, nothing is prepended.
bool normalizer_apply(const Normalizer *normalizer, Passage *passage, bool continues,
                      MarkedText scratch[2], Error *error);
