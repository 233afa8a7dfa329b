// The methods of strings, lists and dicts.
#include "text/jinja/builtins.h"
#include "text/jinja/format.h"
#include "text/jinja/print.h"
#include "text/jinja/unicode.h"

static Value string_strip(const Call *call) {
    bool has_characters = value_is_given(call->at[0]);
    Text characters = has_characters ? value_to_text(call->rt, call->at[0]) : text_of("");
    return value_string(text_strip(call->rt, call->self.text, has_characters ? &characters : NULL,
                                   (Side)call->variant));
}

static Text separator_argument(const Call *call) {
    Text separator = value_to_text(call->rt, call->at[0]);
    if (!separator.size) jinja_fail(call->rt, "a separator cannot be empty");
    return separator;
}

// Takes the piece on `side` of a cut off `*rest`, and drops the `gap` bytes of the cut.
static Value cut(Text *rest, size_t offset, size_t gap, Side side) {
    Text before = text_part(*rest, 0, offset), after = text_from(*rest, offset + gap);
    *rest = side == SIDE_LEFT ? after : before;
    return value_string(side == SIDE_LEFT ? before : after);
}

// The offset between the word on `side` and the white space after it.
static size_t end_of_word(Runtime *rt, Text text, Side side) {
    size_t start = side == SIDE_LEFT ? 0 : text.size, limit = text.size - start, offset = start;
    for (size_t next = start; next != limit; offset = next)
        if (unicode_is_space((side == SIDE_LEFT ? text_next : text_previous)(text, &next))) break;
    jinja_spend_bytes(rt, MAX(start, offset) - MIN(start, offset));
    return offset;
}

static void split_words(Runtime *rt, Text rest, int64_t most, Side side, List *pieces) {
    while ((rest = text_strip(rt, rest, NULL, side)).size && (int64_t)pieces->count != most)
        list_push(rt, pieces, cut(&rest, end_of_word(rt, rest, side), 0, side));
    if (rest.size) list_push(rt, pieces, value_string(rest));
}

static void split_at(Runtime *rt, Text rest, Text separator, int64_t most, Side side,
                     List *pieces) {
    while ((int64_t)pieces->count != most) {
        size_t offset = text_find(rt, rest, separator, side);
        if (offset == TEXT_NOT_FOUND) break;
        list_push(rt, pieces, cut(&rest, offset, separator.size, side));
    }
    list_push(rt, pieces, value_string(rest));
}

static Value string_split(const Call *call) {
    Side side = (Side)call->variant;
    int64_t most = value_to_integer_or(call->rt, call->at[1], -1);
    List pieces = {0};
    if (value_is_given(call->at[0]))
        split_at(call->rt, call->self.text, separator_argument(call), most, side, &pieces);
    else
        split_words(call->rt, call->self.text, most, side, &pieces);
    if (side == SIDE_RIGHT) list_reverse(&pieces);
    return value_list(VALUE_LIST, &pieces);
}

static Value string_partition(const Call *call) {
    Text text = call->self.text, separator = separator_argument(call);
    size_t start = text_find(call->rt, text, separator, (Side)call->variant);
    size_t end = start + separator.size;
    if (start == TEXT_NOT_FOUND) start = end = call->variant == SIDE_LEFT ? text.size : 0;
    Value parts[] = {value_string(text_part(text, 0, start)),
                     value_string(text_part(text, start, end)), value_string(text_from(text, end))};
    return value_tuple(call->rt, parts, COUNT_OF(parts));
}

static Value string_splitlines(const Call *call) {
    List lines = {0};
    for (Text rest = call->self.text; rest.size;)
        list_push(call->rt, &lines,
                  value_string(text_take_line(call->rt, &rest, value_is_true(call->at[0]))));
    return value_list(VALUE_LIST, &lines);
}

// The part of the string between a search's optional start and end.
static Text searched_text(const Call *call) {
    return text_slice(call->rt, call->self.text, value_to_integer_or(call->rt, call->at[1], 0),
                      value_to_integer_or(call->rt, call->at[2], INT64_MAX));
}

static bool has_affix(const Call *call, Text text, Value affix) {
    Slice bytes = text_bytes(value_to_text(call->rt, affix));
    jinja_spend_bytes(call->rt, MIN(bytes.size, text.size));
    return call->variant == SIDE_LEFT ? slice_starts_with(text_bytes(text), bytes)
                                      : slice_ends_with(text_bytes(text), bytes);
}

static Value string_has_affix(const Call *call) {
    Text text = searched_text(call);
    Value affixes = call->at[0];
    if (affixes.kind != VALUE_TUPLE) return value_boolean(has_affix(call, text, affixes));
    for (size_t i = 0; i < affixes.count; i++)
        if (has_affix(call, text, affixes.items[i])) return value_boolean(true);
    return value_boolean(false);
}

static Value string_remove_affix(const Call *call) {
    Text text = call->self.text;
    size_t size = has_affix(call, text, call->at[0]) ? call->at[0].text.size : 0;
    return value_string(call->variant == SIDE_LEFT ? text_from(text, size)
                                                   : text_part(text, 0, text.size - size));
}

static Value string_find(const Call *call) {
    Runtime *rt = call->rt;
    Text text = call->self.text, part = searched_text(call);
    size_t offset = text_find(rt, part, value_to_text(rt, call->at[0]), (Side)call->variant);
    if (offset == TEXT_NOT_FOUND) return value_integer(-1);
    return value_integer(
        text_length(rt, text_part(text, 0, (size_t)(part.data - text.data) + offset)));
}

static Value string_index(const Call *call) {
    Value index = string_find(call);
    if (index.integer < 0) jinja_fail(call->rt, "index did not find its string");
    return index;
}

static Value string_count(const Call *call) {
    Text rest = searched_text(call), needle = value_to_text(call->rt, call->at[0]);
    if (!needle.size) return value_integer(text_length(call->rt, rest) + 1);
    int64_t count = 0;
    for (size_t at; (at = text_find(call->rt, rest, needle, SIDE_LEFT)) != TEXT_NOT_FOUND; count++)
        rest = text_from(rest, at + needle.size);
    return value_integer(count);
}

static Value string_replace(const Call *call) {
    Runtime *rt = call->rt;
    Text old = value_to_text(rt, call->at[0]), new = value_to_text(rt, call->at[1]);
    int64_t most = value_to_integer_or(rt, call->at[2], -1);
    return value_string(text_replace(rt, call->self.text, old, new, most));
}

static Value string_change_case(const Call *call) {
    return value_string(text_change_case(call->rt, call->self.text, (LetterCase)call->variant));
}

static Value string_has_case(const Call *call) {
    return value_boolean(text_has_case(call->rt, call->self.text, (LetterCase)call->variant));
}

enum { ALL_SPACES, ALL_LETTERS, ALL_DIGITS, ALL_ALPHANUMERIC };

static Value string_is_all(const Call *call) {
    static bool (*const classes[])(int32_t) = {unicode_is_space, unicode_is_letter,
                                               unicode_is_digit, unicode_is_alphanumeric};
    Text text = call->self.text;
    for (size_t offset = 0; offset < text.size; jinja_spend(call->rt, 1))
        if (!classes[call->variant](text_next(text, &offset))) return value_boolean(false);
    return value_boolean(text.size > 0);
}

static Value string_pad(const Call *call) {
    Runtime *rt = call->rt;
    Text fill = value_is_given(call->at[1]) ? value_to_text(rt, call->at[1]) : text_of(" ");
    if (text_length(rt, fill) != 1) jinja_fail(rt, "a fill must be one character");
    int64_t width = value_to_integer(rt, call->at[0]);
    return value_string(text_pad(rt, call->self.text, width, fill, (Side)call->variant));
}

static Value string_zfill(const Call *call) {
    Runtime *rt = call->rt;
    Text text = call->self.text;
    size_t sign = text.size && (text.data[0] == '-' || text.data[0] == '+');
    int64_t width = value_to_integer(rt, call->at[0]);
    Writer out = {.rt = rt};
    write_text(&out, text_part(text, 0, sign));
    write_repeated(&out, text_of("0"), MAX(width, 0) - text_length(rt, text));
    write_text(&out, text_from(text, sign));
    return value_string(writer_text(&out));
}

static Value string_join(const Call *call) {
    Value items = value_iterate(call->rt, call->at[0]);
    for (size_t i = 0; i < items.count; i++) value_to_text(call->rt, value_at(items, i));
    return value_string(value_join(call->rt, items, call->self.text));
}

static Value string_format(const Call *call) {
    return value_string(
        format_braces(call->rt, call->self.text, &call->all->positional, &call->all->keywords));
}

static Value list_index(const Call *call) {
    for (size_t i = 0; i < call->self.count; i++)
        if (value_equal(call->rt, call->self.items[i], call->at[0]))
            return value_integer((int64_t)i);
    jinja_fail(call->rt, "index did not find its item");
}

static Value list_count(const Call *call) {
    int64_t count = 0;
    for (size_t i = 0; i < call->self.count; i++)
        count += value_equal(call->rt, call->self.items[i], call->at[0]);
    return value_integer(count);
}

static Value dict_get(const Call *call) {
    dict_check_key(call->rt, call->at[0]);
    const Value *value = dict_find(call->rt, call->self.dict, call->at[0]);
    return value ? *value : value_is_given(call->at[1]) ? call->at[1] : value_none();
}

static Value dict_list(const Call *call) {
    return dict_view(call->rt, call->self.dict, (ValueKind)call->variant);
}

// Nothing can change a list or a dict, so it serves as its own copy.
static Value any_copy(const Call *call) {
    return call->self;
}

const Builtin JINJA_STRING_METHODS[] = {
    {"strip", string_strip, {"chars"}, .variant = SIDE_BOTH},
    {"lstrip", string_strip, {"chars"}, .variant = SIDE_LEFT},
    {"rstrip", string_strip, {"chars"}, .variant = SIDE_RIGHT},
    {"split", string_split, {"sep", "maxsplit"}, .variant = SIDE_LEFT},
    {"rsplit", string_split, {"sep", "maxsplit"}, .variant = SIDE_RIGHT},
    {"partition", string_partition, {"sep"}, 1, .variant = SIDE_LEFT},
    {"rpartition", string_partition, {"sep"}, 1, .variant = SIDE_RIGHT},
    {"splitlines", string_splitlines, .parameters = {"keepends"}},
    {"startswith", string_has_affix, {"prefix", "start", "end"}, 1, .variant = SIDE_LEFT},
    {"endswith", string_has_affix, {"suffix", "start", "end"}, 1, .variant = SIDE_RIGHT},
    {"removeprefix", string_remove_affix, {"prefix"}, 1, .variant = SIDE_LEFT},
    {"removesuffix", string_remove_affix, {"suffix"}, 1, .variant = SIDE_RIGHT},
    {"find", string_find, {"sub", "start", "end"}, 1, .variant = SIDE_LEFT},
    {"rfind", string_find, {"sub", "start", "end"}, 1, .variant = SIDE_RIGHT},
    {"index", string_index, {"sub", "start", "end"}, 1, .variant = SIDE_LEFT},
    {"rindex", string_index, {"sub", "start", "end"}, 1, .variant = SIDE_RIGHT},
    {"count", string_count, {"sub", "start", "end"}, .required = 1},
    {"replace", string_replace, {"old", "new", "count"}, .required = 2},
    {"lower", string_change_case, .variant = CASE_LOWER},
    {"upper", string_change_case, .variant = CASE_UPPER},
    {"capitalize", string_change_case, .variant = CASE_CAPITALIZE},
    {"title", string_change_case, .variant = CASE_TITLE},
    {"islower", string_has_case, .variant = CASE_LOWER},
    {"isupper", string_has_case, .variant = CASE_UPPER},
    {"isspace", string_is_all, .variant = ALL_SPACES},
    {"isalpha", string_is_all, .variant = ALL_LETTERS},
    {"isdigit", string_is_all, .variant = ALL_DIGITS},
    {"isalnum", string_is_all, .variant = ALL_ALPHANUMERIC},
    {"center", string_pad, {"width", "fillchar"}, 1, .variant = SIDE_BOTH},
    {"ljust", string_pad, {"width", "fillchar"}, 1, .variant = SIDE_RIGHT},
    {"rjust", string_pad, {"width", "fillchar"}, 1, .variant = SIDE_LEFT},
    {"zfill", string_zfill, {"width"}, .required = 1},
    {"join", string_join, {"iterable"}, .required = 1},
    {"format", string_format, .is_variadic = true},
    {0},
};

const Builtin JINJA_LIST_METHODS[] = {
    {"index", list_index, {"value"}, .required = 1},
    {"count", list_count, {"value"}, .required = 1},
    {"copy", .run = any_copy},
    {0},
};

const Builtin JINJA_DICT_METHODS[] = {
    {"get", dict_get, {"key", "default"}, .required = 1},
    {"items", dict_list, .variant = VALUE_DICT_ITEMS},
    {"keys", dict_list, .variant = VALUE_DICT_KEYS},
    {"values", dict_list, .variant = VALUE_DICT_VALUES},
    {"copy", .run = any_copy},
    {0},
};
