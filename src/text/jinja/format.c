#include "text/jinja/format.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "text/jinja/number.h"
#include "text/jinja/print.h"

enum { MOST_DECIMALS = 100, LONGEST_NUMBER = DBL_MAX_10_EXP + MOST_DECIMALS + 8 };

typedef struct {
    Text fill;
    char align; // one of < > ^, or = to pad between the sign and the digits
    char sign;  // what stands before a number that is not negative
    int64_t width, precision;
    char type;
} Field;

// Takes the first byte of `*rest` if it is one of `choices`, and returns it or 0.
static char take_one_of(Text *rest, const char *choices) {
    if (!rest->size || !rest->data[0] || !strchr(choices, rest->data[0])) return 0;
    *rest = text_from(*rest, 1);
    return rest->data[-1];
}

static int64_t take_number(Text *rest) {
    int64_t number = 0;
    for (char digit; (digit = take_one_of(rest, "0123456789"));)
        number = MIN(10 * number + number_digit(digit), INT32_MAX);
    return number;
}

// Takes what comes before the first of `stops`.
static Text take_until(Text *rest, const char *stops) {
    size_t end = 0;
    while (end < rest->size && !(rest->data[end] && strchr(stops, rest->data[end]))) end++;
    Text taken = text_part(*rest, 0, end);
    *rest = text_from(*rest, end);
    return taken;
}

static void take_sizes_and_type(Text *rest, Field *field) {
    field->width = take_number(rest);
    field->precision = take_one_of(rest, ".") ? take_number(rest) : -1;
    field->type = take_one_of(rest, "srdixXoeEfFgG");
}

static void write_magnitude(Writer *out, Value number, const Field *field) {
    Runtime *rt = out->rt;
    char digits[LONGEST_NUMBER];
    if (field->precision > MOST_DECIMALS) jinja_fail(rt, "a format asks for too many decimals");
    if (field->type && strchr("dixXo", field->type)) {
        int64_t integer = value_to_integer(rt, number);
        const char *format = field->type == 'x'   ? "%.*" PRIx64
                             : field->type == 'X' ? "%.*" PRIX64
                             : field->type == 'o' ? "%.*" PRIo64
                                                  : "%.*" PRIu64;
        snprintf(digits, sizeof digits, format, (int)MAX(field->precision, 1),
                 integer < 0 ? -(uint64_t)integer : (uint64_t)integer);
    } else if (field->type || field->precision >= 0) {
        char format[] = {'%', '.', '*', field->type ? field->type : 'g', '\0'};
        snprintf(digits, sizeof digits, format, (int)field->precision,
                 fabs(value_to_real(rt, number)));
    } else {
        write_float(out, fabs(value_to_real(rt, number)));
        return;
    }
    jinja_spend(rt, 20 + 2 * strlen(digits));
    write_plain(out, digits);
}

static void write_field(Writer *out, Value value, const Field *field) {
    Runtime *rt = out->rt;
    Text body;
    char sign[2] = {0};
    if (field->type == 's' || field->type == 'r') {
        body = field->type == 's' ? value_str(rt, value) : value_repr(rt, value);
        if (field->precision >= 0) body = text_slice(rt, body, 0, field->precision);
    } else {
        Writer digits = {.rt = rt};
        write_magnitude(&digits, value, field);
        body = writer_text(&digits);
        sign[0] = signbit(value_to_real(rt, value)) ? '-' : field->sign;
    }
    int64_t room = MAX(field->width - text_length(rt, body) - (sign[0] != 0), 0);
    int64_t before = field->align == '<' ? 0 : field->align == '^' ? room / 2 : room;
    if (field->align == '=') write_plain(out, sign);
    write_repeated(out, field->fill, before);
    if (field->align != '=') write_plain(out, sign);
    write_text(out, body);
    write_repeated(out, field->fill, room - before);
}

static Value named_value(Runtime *rt, const Dict *dict, Text name) {
    const Value *value = dict_find(rt, dict, value_string(name));
    if (!value) jinja_fail(rt, "a format has no value for '%.*s'", SLICE_ARGS(name));
    return *value;
}

static Value numbered_value(Runtime *rt, Value values, size_t index) {
    if (index >= values.count) jinja_fail(rt, "a format has too few values");
    return values.items[index];
}

static Field take_percent_field(Runtime *rt, Text *rest) {
    Field field = {.fill = text_of(" "), .align = '>'};
    for (char flag; (flag = take_one_of(rest, "-+ 0"));) {
        if (flag == '-') field.align = '<';
        if (flag == '0' && field.align != '<') field.align = '=';
        if (flag == '+' || (flag == ' ' && !field.sign)) field.sign = flag;
    }
    take_sizes_and_type(rest, &field);
    if (!field.type) jinja_fail(rt, "a %% format is malformed or not supported");
    if (field.align == '=' && !strchr("sr", field.type)) field.fill = text_of("0");
    return field;
}

Text format_percent(Runtime *rt, Text format, Value values) {
    jinja_spend(rt, format.size);
    Writer out = {.rt = rt};
    Value tuple = values.kind == VALUE_TUPLE ? values : value_tuple(rt, &values, 1);
    size_t used = 0;
    while (format.size) {
        write_text(&out, take_until(&format, "%"));
        Text percent = format;
        if (!take_one_of(&format, "%")) break;
        if (take_one_of(&format, "%")) {
            write_text(&out, text_part(percent, 0, 1));
            continue;
        }
        Value value;
        if (values.kind == VALUE_DICT && take_one_of(&format, "(")) {
            value = named_value(rt, values.dict, take_until(&format, ")"));
            take_one_of(&format, ")");
        } else {
            value = numbered_value(rt, tuple, used++);
        }
        Field field = take_percent_field(rt, &format);
        if (strchr("di", field.type) && value.kind == VALUE_FLOAT && fabs(value.real) < 0x1p63)
            value = value_integer((int64_t)value.real);
        write_field(&out, value, &field);
    }
    if (used < tuple.count && values.kind != VALUE_DICT && values.kind != VALUE_LIST)
        jinja_fail(rt, "a format has too many values");
    return writer_text(&out);
}

static Field parse_brace_field(Runtime *rt, Text spec, Value value) {
    bool is_number = value_is_number(value) && spec.size;
    Field field = {.fill = text_of(" ")};
    Text after_fill = text_slice(rt, spec, 1, INT64_MAX);
    field.align = take_one_of(&after_fill, "<>^=");
    bool has_fill = field.align;
    if (has_fill) {
        field.fill = text_slice(rt, spec, 0, 1);
        spec = after_fill;
    } else {
        field.align = take_one_of(&spec, "<>^=");
    }
    field.sign = take_one_of(&spec, "+ ");
    bool zeros = take_one_of(&spec, "0");
    if (zeros && !has_fill) field.fill = text_of("0");
    if (!field.align) field.align = !is_number ? '<' : zeros ? '=' : '>';
    take_sizes_and_type(&spec, &field);
    if (spec.size) jinja_fail(rt, "a {} format is malformed or not supported");
    if (!field.type && !is_number) field.type = 's';
    if (!field.type && value_is_integral(value)) field.type = 'd';
    return field;
}

Text format_braces(Runtime *rt, Text format, const List *positional, const Dict *keywords) {
    jinja_spend(rt, format.size);
    Writer out = {.rt = rt};
    size_t used = 0;
    while (format.size) {
        write_text(&out, take_until(&format, "{}"));
        Text start = format;
        char brace[2] = {take_one_of(&format, "{}")};
        if (!brace[0]) break;
        if (take_one_of(&format, brace)) {
            write_text(&out, text_part(start, 0, 1));
            continue;
        }
        Text name = take_until(&format, "!:}"), digits = name;
        size_t index = name.size ? (size_t)take_number(&digits) : used++;
        Value value = digits.size ? named_value(rt, keywords, name)
                                  : numbered_value(rt, value_list(VALUE_TUPLE, positional), index);
        char conversion = take_one_of(&format, "!") ? take_one_of(&format, "rs") : 0;
        if (conversion)
            value = value_string((conversion == 'r' ? value_repr : value_str)(rt, value));
        Text spec = take_one_of(&format, ":") ? take_until(&format, "}") : text_of("");
        if (brace[0] != '{' || !take_one_of(&format, "}"))
            jinja_fail(rt, "a format has an unmatched brace");
        Field field = parse_brace_field(rt, spec, value);
        write_field(&out, value, &field);
    }
    return writer_text(&out);
}
