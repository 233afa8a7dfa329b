#include "text/jinja/lexer.h"

#include "base/utf8.h"
#include "text/jinja/number.h"
#include "text/jinja/unicode.h"

Lexer jinja_lexer(Runtime *rt, Slice source) {
    Text text = text_plain(utf8_skip_bom(source));
    Writer out = {.rt = rt};
    rt->line = 1;
    for (size_t at = 0; at < text.size;) {
        int32_t code;
        at += utf8_decode(text_bytes(text_from(text, at)), &code);
        if (code < 0) jinja_fail(rt, "it is not UTF-8");
        if (code == '\r' && at < text.size && text.data[at] == '\n') continue;
        if (code == '\r') code = '\n';
        if (code != '\n' || at < text.size) write_character(&out, code, false);
        rt->line += code == '\n';
    }
    return (Lexer){.rt = rt, .source = text_plain(text_bytes(writer_text(&out))), .line = 1};
}

static Text rest(const Lexer *lexer) {
    return text_from(lexer->source, lexer->at);
}

// NUL past the end.
static char peek(const Lexer *lexer, size_t ahead) {
    return ahead < rest(lexer).size ? rest(lexer).data[ahead] : '\0';
}

static bool is_one_of(char byte, const char *choices) {
    return byte && strchr(choices, byte);
}

static Text take(Lexer *lexer, size_t size) {
    Text taken = text_part(rest(lexer), 0, size);
    for (size_t i = 0; i < size; i++) lexer->line += taken.data[i] == '\n';
    lexer->at += size;
    return taken;
}

static bool skip(Lexer *lexer, const char *text) {
    if (!slice_starts_with(text_bytes(rest(lexer)), slice_of(text))) return false;
    take(lexer, strlen(text));
    return true;
}

static void skip_space(Lexer *lexer) {
    take(lexer, rest(lexer).size - text_strip(lexer->rt, rest(lexer), NULL, SIDE_LEFT).size);
}

static bool skip_opener(Lexer *lexer, const char *opener) {
    if (!skip(lexer, opener)) return false;
    if (is_one_of(peek(lexer, 0), "-+")) take(lexer, 1);
    return true;
}

// Skips the end of a tag, if it is next, and the white space that it claims.
static bool skip_closer(Lexer *lexer, char closer) {
    char sign = is_one_of(peek(lexer, 0), closer == '}' ? "-" : "-+") ? peek(lexer, 0) : '\0';
    size_t start = sign != '\0';
    if (peek(lexer, start) != closer || peek(lexer, start + 1) != '}') return false;
    take(lexer, start + 2);
    if (sign == '-') skip_space(lexer);
    if (!sign && closer != '}') skip(lexer, "\n");
    return true;
}

// Skips {% word, if that is next.
static bool skip_tag_start(Lexer *lexer, const char *word) {
    if (!skip_opener(lexer, "{%")) return false;
    skip_space(lexer);
    if (!skip(lexer, word)) return false;
    skip_space(lexer);
    return true;
}

// Takes text up to a tag or the end, less the white space that the tag claims.
static Text take_text(Lexer *lexer, size_t size) {
    size_t start = lexer->at;
    Text text = take(lexer, size);
    char sign = peek(lexer, 2);
    if (sign == '-') return text_strip(lexer->rt, text, NULL, SIDE_RIGHT);
    if (sign == '+' || !is_one_of(peek(lexer, 1), "%#")) return text;
    size_t line = text.size;
    while (line && text.data[line - 1] != '\n') line--;
    bool starts_line = start + line == 0 || lexer->source.data[start + line - 1] == '\n';
    bool is_blank = !text_strip(lexer->rt, text_from(text, line), NULL, SIDE_LEFT).size;
    return starts_line && is_blank ? text_part(text, 0, line) : text;
}

static void skip_comment(Lexer *lexer) {
    while (!skip_closer(lexer, '#')) {
        if (!rest(lexer).size) jinja_fail(lexer->rt, "a comment has no end");
        take(lexer, 1);
    }
}

static bool skip_raw_tag(Lexer *lexer) {
    Lexer ahead = *lexer;
    // This tag alone leaves the line end after it.
    if (!skip_tag_start(&ahead, "raw") || !(skip(&ahead, "%}") || skip_closer(&ahead, '%')))
        return false;
    *lexer = ahead;
    return true;
}

static Text take_raw_text(Lexer *lexer) {
    for (Lexer scan = *lexer; rest(&scan).size; take(&scan, 1)) {
        Lexer end = scan;
        if (!skip_tag_start(&end, "endraw") || !skip_closer(&end, '%')) continue;
        Text text = take_text(lexer, scan.at - lexer->at);
        *lexer = end;
        return text;
    }
    jinja_fail(lexer->rt, "raw has no endraw");
}

// A comment comes back as empty text.
static Lexeme next_outside_tag(Lexer *lexer) {
    Lexeme lexeme = {.kind = LEXEME_TEXT, .line = lexer->line, .text = text_of("")};
    size_t size = 0;
    while (size < rest(lexer).size &&
           !(peek(lexer, size) == '{' && is_one_of(peek(lexer, size + 1), "{%#")))
        size++;
    if (size) {
        lexeme.text = take_text(lexer, size);
    } else if (!rest(lexer).size) {
        lexeme.kind = LEXEME_END;
    } else if (skip_opener(lexer, "{#")) {
        skip_comment(lexer);
    } else if (skip_raw_tag(lexer)) {
        lexeme.text = take_raw_text(lexer);
    } else {
        bool is_output = peek(lexer, 1) == '{';
        skip_opener(lexer, is_output ? "{{" : "{%");
        lexeme.kind = is_output ? LEXEME_OPEN_OUTPUT : LEXEME_OPEN_STATEMENT;
        lexer->closer = is_output ? '}' : '%';
    }
    return lexeme;
}

static int32_t take_code(Lexer *lexer, int base, int fewest, int most) {
    uint32_t code = 0;
    int digits = 0;
    for (; digits < most && number_digit(peek(lexer, 0)) < base; digits++)
        code = code * (uint32_t)base + (uint32_t)number_digit(take(lexer, 1).data[0]);
    if (digits < fewest || code > 0x10FFFF) jinja_fail(lexer->rt, "a string has a bad escape");
    return (int32_t)code;
}

// Reads what follows a backslash.
static void take_escape(Lexer *lexer, Writer *out) {
    static const char letters[] = "\\'\"abfnrtv", meanings[] = "\\'\"\a\b\f\n\r\t\v";
    char letter = peek(lexer, 0);
    if (is_one_of(letter, letters)) {
        take(lexer, 1);
        write_character(out, meanings[strchr(letters, letter) - letters], false);
    } else if (is_one_of(letter, "xuU")) {
        int digits = letter == 'x' ? 2 : letter == 'u' ? 4 : 8;
        take(lexer, 1);
        write_character(out, take_code(lexer, 16, digits, digits), false);
    } else if (number_digit(letter) < 8) {
        write_character(out, take_code(lexer, 8, 1, 3), false);
    } else if (!skip(lexer, "\n")) {
        write_plain(out, "\\");
    }
}

static Value take_string(Lexer *lexer) {
    char quote[2] = {take(lexer, 1).data[0]};
    Writer out = {.rt = lexer->rt};
    while (!skip(lexer, quote)) {
        if (!rest(lexer).size) jinja_fail(lexer->rt, "a string has no end");
        if (skip(lexer, "\\"))
            take_escape(lexer, &out);
        else
            write_text(&out, take(lexer, 1));
    }
    return value_string(writer_text(&out));
}

static size_t end_of_digits(const Lexer *lexer, size_t end, int base) {
    while (number_digit(peek(lexer, end)) < base || peek(lexer, end) == '_') end++;
    return end;
}

static size_t end_of_float(const Lexer *lexer, size_t end) {
    if (peek(lexer, end) == '.' && number_digit(peek(lexer, end + 1)) < 10)
        end = end_of_digits(lexer, end + 1, 10);
    size_t exponent = end + 1 + is_one_of(peek(lexer, end + 1), "+-");
    if (is_one_of(peek(lexer, end), "eE") && number_digit(peek(lexer, exponent)) < 10)
        end = end_of_digits(lexer, exponent, 10);
    return end;
}

static Value take_number(Lexer *lexer) {
    int prefix = peek(lexer, 0) == '0' ? peek(lexer, 1) | 0x20 : 0;
    int base = prefix == 'x' ? 16 : prefix == 'o' ? 8 : prefix == 'b' ? 2 : 10;
    size_t whole = end_of_digits(lexer, base == 10 ? 0 : 2, base);
    bool is_index = lexer->source.data[lexer->at - 1] == '.'; // as in rows.0.1
    Slice digits =
        text_bytes(take(lexer, base != 10 || is_index ? whole : end_of_float(lexer, whole)));
    Value number = {.kind = digits.size > whole ? VALUE_FLOAT : VALUE_INTEGER};
    if (number.kind == VALUE_FLOAT ? !number_parse_float(lexer->rt, digits, &number.real)
                                   : !number_parse_integer(digits, base, &number.integer))
        jinja_fail(lexer->rt, "the number %.*s is malformed or too large", SLICE_ARGS(digits));
    return number;
}

static size_t name_size(Text text) {
    size_t size = 0;
    for (size_t next = 0; next < text.size; size = next) {
        int32_t code = text_next(text, &next);
        if (code != '_' && !unicode_is_alphanumeric(code)) break;
    }
    return size;
}

static void take_symbol(Lexer *lexer) {
    static const char *const pairs[] = {"//", "**", "==", "!=", "<=", ">="};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (skip(lexer, pairs[i])) return;
    char symbol = peek(lexer, 0);
    lexer->brackets += is_one_of(symbol, "([{") - is_one_of(symbol, ")]}");
    if (!is_one_of(symbol, "+-*/%~()[]{}<>=.:|,") || lexer->brackets < 0) {
        Text character = text_slice(lexer->rt, rest(lexer), 0, 1);
        jinja_fail(lexer->rt, "unexpected '%.*s'", SLICE_ARGS(character));
    }
    take(lexer, 1);
}

static Lexeme next_inside_tag(Lexer *lexer) {
    skip_space(lexer);
    Lexeme lexeme = {.line = lexer->line};
    lexer->rt->line = lexer->line;
    size_t start = lexer->at, name = name_size(rest(lexer));
    if (!rest(lexer).size) {
        lexeme.kind = LEXEME_END;
    } else if (!lexer->brackets && skip_closer(lexer, lexer->closer)) {
        lexeme.kind = LEXEME_CLOSE;
        lexer->closer = '\0';
    } else if (is_one_of(peek(lexer, 0), "'\"0123456789")) {
        lexeme.kind = LEXEME_LITERAL;
        lexeme.value = name ? take_number(lexer) : take_string(lexer);
    } else if (name) {
        lexeme.kind = LEXEME_NAME;
        take(lexer, name);
    } else {
        lexeme.kind = LEXEME_SYMBOL;
        take_symbol(lexer);
    }
    lexeme.text = text_part(lexer->source, start, lexer->at);
    return lexeme;
}

Lexeme jinja_next_lexeme(Lexer *lexer) {
    lexer->rt->line = lexer->line;
    return lexer->closer ? next_inside_tag(lexer) : next_outside_tag(lexer);
}
