#include "text/jinja/unicode.h"

#include <utf8proc.h>

enum { SHARP_S = 0xDF, DOTTED_I = 0x130, CAPITAL_SIGMA = 0x3A3, FINAL_SIGMA = 0x3C2 };

static bool in_categories(int32_t code, utf8proc_category_t first, utf8proc_category_t last) {
    utf8proc_category_t category = utf8proc_category(code);
    return category >= first && category <= last;
}

bool unicode_is_space(int32_t code) {
    if (code < 0x80) return (code >= '\t' && code <= '\r') || (code >= 0x1C && code <= ' ');
    return code == 0x85 || in_categories(code, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool unicode_ends_line(int32_t code) {
    return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 ||
           code == 0x2028 || code == 0x2029;
}

bool unicode_is_letter(int32_t code) {
    return in_categories(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO);
}

bool unicode_is_digit(int32_t code) {
    return utf8proc_category(code) == UTF8PROC_CATEGORY_ND;
}

bool unicode_is_alphanumeric(int32_t code) {
    return unicode_is_letter(code) ||
           in_categories(code, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

bool unicode_is_printable(int32_t code) {
    return code == ' ' || in_categories(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_SO);
}

static bool is_cased(int32_t code) {
    return in_categories(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LT);
}

static bool starts_word(LetterCase letter_case, int32_t previous) {
    if (letter_case == CASE_TITLE) return !is_cased(previous);
    return unicode_is_space(previous) || (previous && previous < 0x80 && strchr("-({[<", previous));
}

static void write_upper(Writer *out, int32_t code, bool title, bool marked) {
    if (code == SHARP_S)
        write_marked(out, slice_of(title ? "Ss" : "SS"), marked);
    else
        write_character(out, title ? utf8proc_totitle(code) : utf8proc_toupper(code), marked);
}

static void write_lower(Writer *out, int32_t code, int32_t previous, Text rest, bool marked) {
    size_t offset = 0;
    if (code == DOTTED_I)
        write_marked(out, slice_of("i\xCC\x87"), marked);
    else if (code == CAPITAL_SIGMA && is_cased(previous) &&
             !(rest.size && is_cased(text_next(rest, &offset))))
        write_character(out, FINAL_SIGMA, marked);
    else
        write_character(out, utf8proc_tolower(code), marked);
}

Text text_change_case(Runtime *rt, Text text, LetterCase letter_case) {
    Writer out = {.rt = rt};
    bool titled = letter_case == CASE_TITLE || letter_case == CASE_TITLE_WORDS;
    int32_t previous = ' ';
    for (size_t offset = 0; offset < text.size;) {
        bool marked = text_marked_at(text, offset);
        bool upper = letter_case == CASE_UPPER || (letter_case == CASE_CAPITALIZE && !offset) ||
                     (titled && starts_word(letter_case, previous));
        int32_t code = text_next(text, &offset);
        if (upper)
            write_upper(&out, code, letter_case == CASE_CAPITALIZE || letter_case == CASE_TITLE,
                        marked);
        else
            write_lower(&out, code, previous, text_from(text, offset), marked);
        previous = code;
    }
    return writer_text(&out);
}

bool text_has_case(Runtime *rt, Text text, LetterCase letter_case) {
    jinja_spend(rt, text.size);
    utf8proc_category_t wanted =
        letter_case == CASE_UPPER ? UTF8PROC_CATEGORY_LU : UTF8PROC_CATEGORY_LL;
    bool found = false;
    for (size_t offset = 0; offset < text.size;) {
        int32_t code = text_next(text, &offset);
        if (!is_cased(code)) continue;
        if (utf8proc_category(code) != wanted) return false;
        found = true;
    }
    return found;
}
