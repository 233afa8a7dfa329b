#include "text/jinja/number.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { STEPS_TO_CONVERT = 40 }; // what a call of snprintf or strtod costs

int number_digit(char character) {
    if (character >= '0' && character <= '9') return character - '0';
    int lower = character | 0x20;
    return lower >= 'a' && lower <= 'z' ? lower - 'a' + 10 : 36;
}

static bool is_separator(Slice text, size_t i, int base) {
    return text.data[i] == '_' && i > 0 && i + 1 < text.size &&
           number_digit(text.data[i - 1]) < base && number_digit(text.data[i + 1]) < base;
}

bool number_parse_integer(Slice text, int base, int64_t *integer) {
    bool negative = slice_starts_with(text, slice_of("-"));
    text = slice_from(text, negative || slice_starts_with(text, slice_of("+")));
    int prefix = base == 16 ? 'x' : base == 8 ? 'o' : base == 2 ? 'b' : 0;
    if (text.size > 2 && text.data[0] == '0' && (text.data[1] | 0x20) == prefix)
        text = slice_from(text, 2);
    *integer = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (is_separator(text, i, base)) continue;
        int digit = number_digit(text.data[i]);
        if (digit >= base || __builtin_mul_overflow(*integer, base, integer) ||
            __builtin_add_overflow(*integer, negative ? -digit : digit, integer))
            return false;
    }
    return text.size > 0;
}

bool number_parse_float(Runtime *rt, Slice text, double *real) {
    jinja_spend(rt, STEPS_TO_CONVERT + text.size);
    char *digits = JINJA_NEW(rt, char, text.size + 1), *end;
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++)
        if (!is_separator(text, i, 10)) digits[size++] = text.data[i];
    *real = strtod(digits, &end);
    return size && end == digits + size && !strpbrk(digits, "xX("); // forms that only C knows
}

void write_integer(Writer *out, int64_t integer) {
    char digits[24];
    jinja_spend(out->rt, STEPS_TO_CONVERT / 4);
    snprintf(digits, sizeof digits, "%" PRId64, integer);
    write_plain(out, digits);
}

void write_float(Writer *out, double real) {
    if (!isfinite(real)) {
        write_plain(out, isnan(real) ? "nan" : real < 0 ? "-inf" : "inf");
        return;
    }
    char digits[48];
    int decimals = -1;
    do {
        jinja_spend(out->rt, STEPS_TO_CONVERT);
        snprintf(digits, sizeof digits, "%.*e", ++decimals, real);
    } while (decimals + 1 < DBL_DECIMAL_DIG && strtod(digits, NULL) != real);
    int exponent = (int)strtol(strchr(digits, 'e') + 1, NULL, 10);
    if (exponent >= -4 && exponent < 16)
        snprintf(digits, sizeof digits, "%.*f", MAX(decimals - exponent, 1), real);
    write_plain(out, digits);
}
