// Character classes and letter case, as Python's str defines them.
#pragma once

#include "text/jinja/text.h"

typedef enum {
    CASE_LOWER,
    CASE_UPPER,
    CASE_CAPITALIZE,
    CASE_TITLE,       // str.title: a word starts after anything but a letter
    CASE_TITLE_WORDS, // the title filter: after a space, a hyphen or an opening bracket
} LetterCase;

bool unicode_is_space(int32_t code);
bool unicode_ends_line(int32_t code);
bool unicode_is_letter(int32_t code);
bool unicode_is_digit(int32_t code);
bool unicode_is_alphanumeric(int32_t code);
bool unicode_is_printable(int32_t code);

Text text_change_case(Runtime *rt, Text text, LetterCase letter_case);
// Whether the text has letters with a case, all of them CASE_LOWER or all CASE_UPPER.
bool text_has_case(Runtime *rt, Text text, LetterCase letter_case);
