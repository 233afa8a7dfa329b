#include "text/jinja/print.h"

#include <math.h>

#include "text/jinja/dict.h"
#include "text/jinja/number.h"
#include "text/jinja/unicode.h"

typedef enum { QUOTE_SINGLE, QUOTE_DOUBLE, QUOTE_JSON, QUOTE_JSON_ASCII } Quoting;
enum { LONGEST_ESCAPE = sizeof "\\ud83d\\ude00" };

static char escape_letter(int32_t code, Quoting quoting) {
    switch (code) {
    case '\\': return '\\';
    case '\n': return 'n';
    case '\r': return 'r';
    case '\t': return 't';
    case '\'': return quoting == QUOTE_SINGLE ? '\'' : 0;
    case '"': return quoting == QUOTE_SINGLE ? 0 : '"';
    case '\b': return quoting >= QUOTE_JSON ? 'b' : 0;
    case '\f': return quoting >= QUOTE_JSON ? 'f' : 0;
    default: return 0;
    }
}

static bool needs_number(int32_t code, Quoting quoting) {
    if (code < 0x7F || quoting == QUOTE_JSON) return code < ' ';
    return quoting == QUOTE_JSON_ASCII || !unicode_is_printable(code);
}

static size_t put_number(char *escape, char letter, int digits, int32_t code) {
    escape[0] = '\\';
    escape[1] = letter;
    for (int i = digits + 1; i > 1; i--, code >>= 4) escape[i] = "0123456789abcdef"[code & 15];
    return (size_t)digits + 2;
}

// Returns the size of the character's escape, or 0 if it stands for itself.
static size_t put_escape(char escape[LONGEST_ESCAPE], int32_t code, Quoting quoting) {
    char letter = escape_letter(code, quoting);
    if (letter) return put_number(escape, letter, 0, 0);
    if (!needs_number(code, quoting)) return 0;
    if (quoting < QUOTE_JSON && code <= 0xFF) return put_number(escape, 'x', 2, code);
    if (code <= 0xFFFF) return put_number(escape, 'u', 4, code);
    if (quoting < QUOTE_JSON) return put_number(escape, 'U', 8, code);
    size_t size = put_number(escape, 'u', 4, 0xD800 + ((code - 0x10000) >> 10));
    return size + put_number(escape + size, 'u', 4, 0xDC00 + (code & 0x3FF));
}

static void write_quoted(Writer *out, Text text, Quoting quoting) {
    const char *quote = quoting == QUOTE_SINGLE ? "'" : "\"";
    write_plain(out, quote);
    size_t written = 0;
    for (size_t start = 0, end = 0; end < text.size; start = end) {
        char escape[LONGEST_ESCAPE];
        size_t size = put_escape(escape, text_next(text, &end), quoting);
        if (!size) continue;
        write_text(out, text_part(text, written, start));
        write_marked(out, (Slice){escape, size}, text_marked_at(text, start));
        written = end;
    }
    write_text(out, text_from(text, written));
    write_plain(out, quote);
}

static void write_repr(Writer *out, const Value *value);

static void write_items_repr(Writer *out, const Value *sequence) {
    bool is_tuple = sequence->kind == VALUE_TUPLE;
    write_plain(out, is_tuple ? "(" : "[");
    for (size_t i = 0; i < sequence->count; i++) {
        if (i) write_plain(out, ", ");
        write_repr(out, &sequence->items[i]);
    }
    write_plain(out, !is_tuple ? "]" : sequence->count == 1 ? ",)" : ")");
}

static void write_dict_repr(Writer *out, const Dict *dict) {
    write_plain(out, "{");
    for (size_t i = 0; i < dict->count; i++) {
        if (i) write_plain(out, ", ");
        write_repr(out, &dict->entries[i].key);
        write_plain(out, ": ");
        write_repr(out, &dict->entries[i].value);
    }
    write_plain(out, "}");
}

static void write_string_repr(Writer *out, Text text) {
    bool only_single = memchr(text.data, '\'', text.size) && !memchr(text.data, '"', text.size);
    write_quoted(out, text, only_single ? QUOTE_DOUBLE : QUOTE_SINGLE);
}

static void write_range_repr(Writer *out, const Value *range) {
    write_plain(out, "range(");
    write_integer(out, range->start);
    write_plain(out, ", ");
    write_integer(out, value_at(*range, range->count).integer);
    if (range->step != 1) {
        write_plain(out, ", ");
        write_integer(out, range->step);
    }
    write_plain(out, ")");
}

static void write_repr(Writer *out, const Value *value) {
    jinja_enter(out->rt);
    switch (value->kind) {
    case VALUE_UNDEFINED:
    case VALUE_NONE: write_plain(out, value_type_name(*value)); break;
    case VALUE_BOOLEAN: write_plain(out, value->integer ? "True" : "False"); break;
    case VALUE_INTEGER: write_integer(out, value->integer); break;
    case VALUE_FLOAT: write_float(out, value->real); break;
    case VALUE_STRING: write_string_repr(out, value->text); break;
    case VALUE_LIST:
    case VALUE_TUPLE: write_items_repr(out, value); break;
    case VALUE_RANGE: write_range_repr(out, value); break;
    case VALUE_DICT: write_dict_repr(out, value->dict); break;
    case VALUE_DICT_KEYS:
    case VALUE_DICT_VALUES:
    case VALUE_DICT_ITEMS:
        write_plain(out, value_type_name(*value));
        write_plain(out, "(");
        write_items_repr(out, value);
        write_plain(out, ")");
        break;
    case VALUE_NAMESPACE:
        write_plain(out, "<Namespace ");
        write_dict_repr(out, value->dict);
        write_plain(out, ">");
        break;
    default: // Python would print an address
        write_plain(out, "<");
        write_plain(out, value_type_name(*value));
        write_plain(out, " object>");
    }
    jinja_leave(out->rt);
}

Text value_repr(Runtime *rt, Value value) {
    Writer out = {.rt = rt};
    write_repr(&out, &value);
    return writer_text(&out);
}

Text value_str(Runtime *rt, Value value) {
    if (value.kind == VALUE_STRING) return value.text;
    return value.kind == VALUE_UNDEFINED ? text_of("") : value_repr(rt, value);
}

Text value_join(Runtime *rt, Value iterable, Text separator) {
    Value items = value_iterate(rt, iterable);
    Writer out = {.rt = rt};
    jinja_spend(rt, items.count);
    for (size_t i = 0; i < items.count; i++) {
        if (i) write_text(&out, separator);
        write_text(&out, value_str(rt, value_at(items, i)));
    }
    return writer_text(&out);
}

static void write_json_scalar(Writer *out, const Value *value, const JsonStyle *style) {
    switch (value->kind) {
    case VALUE_NONE: write_plain(out, "null"); break;
    case VALUE_BOOLEAN: write_plain(out, value->integer ? "true" : "false"); break;
    case VALUE_INTEGER: write_integer(out, value->integer); break;
    case VALUE_FLOAT:
        if (isfinite(value->real))
            write_float(out, value->real);
        else
            write_plain(out, isnan(value->real) ? "NaN"
                             : value->real < 0  ? "-Infinity"
                                                : "Infinity");
        break;
    case VALUE_STRING:
        write_quoted(out, value->text, style->ensure_ascii ? QUOTE_JSON_ASCII : QUOTE_JSON);
        break;
    default: value_reject(out->rt, *value, "something that JSON can hold");
    }
}

static void write_json_key(Writer *out, const Value *key, const JsonStyle *style) {
    const char *quote = key->kind == VALUE_STRING ? "" : "\"";
    write_plain(out, quote);
    write_json_scalar(out, key, style);
    write_plain(out, quote);
    write_text(out, style->key_separator);
}

static void write_json_break(Writer *out, const JsonStyle *style, int level) {
    if (!style->is_indented) return;
    write_plain(out, "\n");
    write_repeated(out, style->indent, level);
}

static const DictEntry *json_entries(Runtime *rt, const Dict *dict, const JsonStyle *style) {
    if (!style->sort_keys || !dict->count) return dict->entries;
    DictEntry *entries = JINJA_NEW(rt, DictEntry, dict->count);
    memcpy(entries, dict->entries, dict->count * sizeof *entries);
    dict_sort_entries(rt, entries, dict->count, false);
    return entries;
}

static void write_json(Writer *out, const Value *value, const JsonStyle *style, int level) {
    bool is_dict = value->kind == VALUE_DICT;
    if (!is_dict && value->kind != VALUE_LIST && value->kind != VALUE_TUPLE) {
        write_json_scalar(out, value, style);
        return;
    }
    jinja_enter(out->rt);
    const DictEntry *entries = is_dict ? json_entries(out->rt, value->dict, style) : NULL;
    size_t count = is_dict ? value->dict->count : value->count;
    write_plain(out, is_dict ? "{" : "[");
    for (size_t i = 0; i < count; i++) {
        if (i) write_text(out, style->item_separator);
        write_json_break(out, style, level + 1);
        if (is_dict) write_json_key(out, &entries[i].key, style);
        write_json(out, is_dict ? &entries[i].value : &value->items[i], style, level + 1);
    }
    if (count) write_json_break(out, style, level);
    write_plain(out, is_dict ? "}" : "]");
    jinja_leave(out->rt);
}

Text value_json(Runtime *rt, Value value, const JsonStyle *style) {
    Writer out = {.rt = rt};
    write_json(&out, &value, style, 0);
    return writer_text(&out);
}
