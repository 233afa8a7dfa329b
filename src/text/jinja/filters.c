// The filters that take one string or number. Those on sequences are in sequence_filters.c.
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "text/jinja/builtins.h"
#include "text/jinja/format.h"
#include "text/jinja/number.h"
#include "text/jinja/operators.h"
#include "text/jinja/print.h"
#include "text/jinja/unicode.h"

static Value argument_or(const Call *call, size_t index, Value fallback) {
    return call->at[index].kind == VALUE_ABSENT ? fallback : call->at[index];
}

static Text input_text(const Call *call) {
    return value_str(call->rt, call->self);
}

static Value string_like_input(const Call *call, Text text) {
    return (Value){.kind = VALUE_STRING, .is_markup = call->self.is_markup, .text = text};
}

static Value filter_default(const Call *call) {
    bool is_missing = call->self.kind == VALUE_UNDEFINED ||
                      (value_is_true(call->at[1]) && !value_is_true(call->self));
    return is_missing ? argument_or(call, 0, value_of("")) : call->self;
}

static Value filter_string(const Call *call) {
    return string_like_input(call, input_text(call));
}

enum { MARKUP_TRUST, MARKUP_ESCAPE };

static Value filter_markup(const Call *call) {
    Text text = input_text(call);
    if (call->variant == MARKUP_ESCAPE && !call->self.is_markup)
        text = text_escape_html(call->rt, text);
    return (Value){.kind = VALUE_STRING, .is_markup = true, .text = text};
}

static Value filter_trim(const Call *call) {
    const Text *characters = NULL;
    if (value_is_given(call->at[0])) {
        value_to_text(call->rt, call->at[0]);
        characters = &call->at[0].text;
    }
    return string_like_input(call, text_strip(call->rt, input_text(call), characters, SIDE_BOTH));
}

static Value filter_case(const Call *call) {
    return string_like_input(
        call, text_change_case(call->rt, input_text(call), (LetterCase)call->variant));
}

static Value filter_replace(const Call *call) {
    Runtime *rt = call->rt;
    Text old = value_str(rt, call->at[0]), new = value_str(rt, call->at[1]);
    int64_t most = value_to_integer_or(rt, call->at[2], -1);
    return value_string(text_replace(rt, input_text(call), old, new, most));
}

static Value filter_center(const Call *call) {
    int64_t width = value_to_integer_or(call->rt, call->at[0], 80);
    return value_string(text_pad(call->rt, input_text(call), width, text_of(" "), SIDE_BOTH));
}

static Value filter_format(const Call *call) {
    Dict keywords = call->all->keywords;
    const List *positional = &call->all->positional;
    if (keywords.count && positional->count)
        jinja_fail(call->rt, "format takes either keywords or other arguments");
    Value values = keywords.count ? value_dict(&keywords) : value_list(VALUE_TUPLE, positional);
    return value_string(format_percent(call->rt, input_text(call), values));
}

// An indent is a string, or a number of spaces.
static Text indent_text(Runtime *rt, Value indent) {
    if (indent.kind == VALUE_STRING) return indent.text;
    return text_pad(rt, text_of(""), value_to_integer(rt, indent), text_of(" "), SIDE_LEFT);
}

static Value filter_indent(const Call *call) {
    Runtime *rt = call->rt;
    Text indent = indent_text(rt, argument_or(call, 0, value_integer(4)));
    Writer ended = {.rt = rt}, out = {.rt = rt};
    write_text(&ended, value_to_text(rt, call->self));
    write_plain(&ended, "\n");
    Text rest = writer_text(&ended);
    if (value_is_true(call->at[1])) write_text(&out, indent);
    write_text(&out, text_take_line(rt, &rest, false));
    while (rest.size) {
        write_marked(&out, slice_of("\n"), rest.marks[-1]);
        Text line = text_take_line(rt, &rest, false);
        if (line.size || value_is_true(call->at[2])) write_text(&out, indent);
        write_text(&out, line);
    }
    return string_like_input(call, writer_text(&out));
}

static Value filter_truncate(const Call *call) {
    Runtime *rt = call->rt;
    Text end = value_to_text(rt, argument_or(call, 2, value_of("...")));
    int64_t limit = value_to_integer_or(rt, call->at[0], 255), end_length = text_length(rt, end);
    int64_t leeway = value_to_integer_or(rt, call->at[3], 5);
    if (limit < end_length || leeway < 0) jinja_fail(rt, "truncate is given too small a size");
    if (value_length(rt, call->self) - leeway <= limit) return call->self;
    Text kept = text_slice(rt, value_to_text(rt, call->self), 0, limit - end_length);
    size_t space = text_find(rt, kept, text_of(" "), SIDE_RIGHT);
    if (!value_is_true(call->at[1]) && space != TEXT_NOT_FOUND) kept.size = space;
    return value_operate(rt, OPERATOR_ADD, value_string(kept), value_string(end));
}

static Value filter_wordcount(const Call *call) {
    Text text = input_text(call);
    jinja_spend(call->rt, text.size);
    int64_t count = 0;
    bool was_in_word = false;
    for (size_t offset = 0; offset < text.size;) {
        int32_t code = text_next(text, &offset);
        bool in_word = code == '_' || unicode_is_alphanumeric(code);
        count += in_word && !was_in_word;
        was_in_word = in_word;
    }
    return value_integer(count);
}

// transformers' own, in place of Jinja's.
static Value filter_tojson(const Call *call) {
    Runtime *rt = call->rt;
    JsonStyle style = {.ensure_ascii = value_is_true(call->at[0]),
                       .is_indented = value_is_given(call->at[1]),
                       .sort_keys = value_is_true(call->at[3]),
                       .key_separator = text_of(": ")};
    style.item_separator = text_of(style.is_indented ? "," : ", ");
    if (style.is_indented) style.indent = indent_text(rt, call->at[1]);
    if (value_is_given(call->at[2])) {
        Value separators = value_iterate(rt, call->at[2]);
        if (separators.count != 2) jinja_fail(rt, "tojson takes two separators");
        style.item_separator = value_to_text(rt, value_at(separators, 0));
        style.key_separator = value_to_text(rt, value_at(separators, 1));
    }
    return value_string(value_json(rt, call->self, &style));
}

static Slice stripped_input(const Call *call) {
    jinja_spend_bytes(call->rt, call->self.text.size);
    return text_bytes(text_strip(call->rt, call->self.text, NULL, SIDE_BOTH));
}

static bool read_real(const Call *call, double *real) {
    if (call->self.kind == VALUE_STRING)
        return number_parse_float(call->rt, stripped_input(call), real);
    if (!value_is_number(call->self) && call->self.kind != VALUE_UNDEFINED) return false;
    *real = value_to_real(call->rt, call->self);
    return true;
}

static Value filter_float(const Call *call) {
    double real;
    return read_real(call, &real) ? value_float(real) : argument_or(call, 0, value_float(0));
}

static Value filter_int(const Call *call) {
    if (value_is_integral(call->self)) return value_integer(call->self.integer);
    int64_t integer, base = value_to_integer_or(call->rt, call->at[1], 10);
    if (call->self.kind == VALUE_STRING && base >= 2 && base <= 36 &&
        number_parse_integer(stripped_input(call), (int)base, &integer))
        return value_integer(integer);
    double real;
    if (!read_real(call, &real) || !isfinite(real)) return argument_or(call, 0, value_integer(0));
    if (fabs(real) >= 0x1p63) jinja_fail(call->rt, "an integer does not fit in 64 bits");
    return value_integer((int64_t)real);
}

static Value filter_abs(const Call *call) {
    int64_t sign = signbit(value_to_real(call->rt, call->self)) ? -1 : 1;
    return value_operate(call->rt, OPERATOR_MULTIPLY, call->self, value_integer(sign));
}

// To the nearest decimal, judged by the exact binary value, with ties to even.
static double round_to_nearest(Runtime *rt, double real, int decimals) {
    double unit = pow(10, -decimals);
    if (decimals < 0) return nearbyint(real / unit) * unit;
    char digits[2 * DBL_MAX_10_EXP + 8];
    jinja_spend(rt, 40 + 4 * (size_t)snprintf(digits, sizeof digits, "%.*f", decimals, real));
    return strtod(digits, NULL);
}

static Value filter_round(const Call *call) {
    Runtime *rt = call->rt;
    double real = value_to_real(rt, call->self);
    int64_t asked = value_to_integer_or(rt, call->at[0], 0);
    int decimals = (int)MAX(MIN(asked, DBL_MAX_10_EXP), -DBL_MAX_10_EXP);
    Text method = value_to_text(rt, argument_or(call, 1, value_of("common")));
    double scale = pow(10, decimals);
    // Adding zero turns -0.0 into 0.0, as Python's detour through an integer does.
    if (text_is(method, "ceil")) return value_float(ceil(real * scale) / scale + 0.0);
    if (text_is(method, "floor")) return value_float(floor(real * scale) / scale + 0.0);
    if (!text_is(method, "common")) jinja_fail(rt, "round's method is common, ceil or floor");
    bool is_integer = value_is_integral(call->self);
    if (is_integer && decimals >= 0) return value_integer(call->self.integer);
    real = round_to_nearest(rt, real, decimals);
    return is_integer && fabs(real) < 0x1p63 ? value_integer((int64_t)real) : value_float(real);
}

const Builtin JINJA_FILTERS[] = {
    {"default", filter_default, .parameters = {"default_value", "boolean"}},
    {"d", filter_default, .parameters = {"default_value", "boolean"}},
    {"string", .run = filter_string},
    {"safe", filter_markup, .variant = MARKUP_TRUST},
    {"escape", filter_markup, .variant = MARKUP_ESCAPE},
    {"e", filter_markup, .variant = MARKUP_ESCAPE},
    {"trim", filter_trim, .parameters = {"chars"}},
    {"lower", filter_case, .variant = CASE_LOWER},
    {"upper", filter_case, .variant = CASE_UPPER},
    {"capitalize", filter_case, .variant = CASE_CAPITALIZE},
    {"title", filter_case, .variant = CASE_TITLE_WORDS},
    {"replace", filter_replace, {"old", "new", "count"}, .required = 2},
    {"center", filter_center, .parameters = {"width"}},
    {"format", filter_format, .is_variadic = true},
    {"indent", filter_indent, .parameters = {"width", "first", "blank"}},
    {"truncate", filter_truncate, .parameters = {"length", "killwords", "end", "leeway"}},
    {"wordcount", .run = filter_wordcount},
    {"tojson", filter_tojson, .parameters = {"ensure_ascii", "indent", "separators", "sort_keys"}},
    {"float", filter_float, .parameters = {"default"}},
    {"int", filter_int, .parameters = {"default", "base"}},
    {"abs", .run = filter_abs},
    {"round", filter_round, .parameters = {"precision", "method"}},
    {0},
};
