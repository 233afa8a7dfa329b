#include "server/fields.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/ascii.h"

enum { ESCAPE_SIZE = sizeof "\\uD800" - 1 };

// Whether `text` starts with the escape of a surrogate whose second digit is among `digits`.
static bool starts_with_surrogate(Slice text, const char *digits) {
    return text.size >= ESCAPE_SIZE && ascii_starts_with(text, "\\ud") && text.data[3] &&
           strchr(digits, ascii_lower(text.data[3]));
}

// JavaScript clients that cut a string inside an emoji send half of its surrogate pair, which
// jansson refuses. Appends the JSON with U+FFFD for each such half.
static void replace_lone_surrogates(Slice text, Buffer *out) {
    static const char replacement[] = {'F', 'F', 'F', 'D'};
    buffer_append_slice(out, text);
    for (size_t i = 0; !out->failed && i < text.size; i++) {
        if (text.data[i] != '\\') continue;
        Slice rest = slice_from(text, i++);
        if (starts_with_surrogate(rest, "89ab") &&
            starts_with_surrogate(slice_from(rest, ESCAPE_SIZE), "cdef"))
            i += ESCAPE_SIZE;
        else if (starts_with_surrogate(rest, "89abcdef"))
            memcpy(out->data + i + 1, replacement, sizeof replacement);
    }
}

json_t *fields_parse(Slice body, Error *error) {
    json_t *value = json_parse(body, error);
    if (!value && body.size && error->code == ERROR_INVALID) {
        Buffer mended = {0};
        replace_lone_surrogates(body, &mended);
        if (!mended.failed && !slice_equal(body, buffer_slice(&mended)))
            value = json_parse(buffer_slice(&mended), error);
        buffer_free(&mended);
    }
    if (json_is_object(value)) return value;
    if (value || !body.size) error_set(error, ERROR_INVALID, "the body must be a JSON object");
    json_decref(value);
    return NULL;
}

bool field_fail(const Fields *fields, const char *key, const char *complaint) {
    return FAIL(fields->error, ERROR_INVALID, "%s%s %s", fields->path, key, complaint);
}

bool field_require(const Fields *fields, const char *key) {
    return json_member(fields->object, key) || field_fail(fields, key, "is required");
}

static bool is_empty(const json_t *value) {
    if (json_is_array(value)) return !json_array_size(value);
    if (json_is_object(value)) return !json_object_size(value);
    if (json_is_string(value)) return !json_string_length(value);
    return !value || json_is_false(value);
}

bool field_refuse(const Fields *fields, const char *key) {
    return is_empty(json_member(fields->object, key)) ||
           field_fail(fields, key, "is not supported yet; leave it out");
}

bool field_bool(const Fields *fields, const char *key, bool *value) {
    const json_t *member = json_member(fields->object, key);
    if (json_is_boolean(member)) *value = json_is_true(member);
    return !member || json_is_boolean(member) || field_fail(fields, key, "must be true or false");
}

bool field_number(const Fields *fields, const char *key, double *value) {
    const json_t *member = json_member(fields->object, key);
    if (json_is_number(member)) *value = json_number_value(member);
    return !member || json_is_number(member) || field_fail(fields, key, "must be a number");
}

bool whole_number(const json_t *value, int64_t least, int64_t most, int64_t *number) {
    double real = json_real_value(value);
    bool is_whole_real = json_is_real(value) && real == floor(real) && fabs(real) < 0x1p63;
    if (!json_is_integer(value) && !is_whole_real) return false;
    int64_t whole = is_whole_real ? (int64_t)real : json_integer_value(value);
    if (whole < least || whole > most) return false;
    *number = whole;
    return true;
}

bool field_integer(const Fields *fields, const char *key, int64_t least, int64_t most,
                   int64_t *value) {
    const json_t *member = json_member(fields->object, key);
    return !member || whole_number(member, least, most, value) ||
           FAIL(fields->error, ERROR_INVALID,
                "%s%s must be an integer from %" PRId64 " to %" PRId64, fields->path, key, least,
                most);
}

bool field_string(const Fields *fields, const char *key, Slice *value) {
    const json_t *member = json_member(fields->object, key);
    if (json_is_string(member)) *value = json_slice(member);
    return !member || json_is_string(member) || field_fail(fields, key, "must be a string");
}

bool field_array(const Fields *fields, const char *key, const json_t **value) {
    const json_t *member = json_member(fields->object, key);
    if (json_is_array(member)) *value = member;
    return !member || json_is_array(member) || field_fail(fields, key, "must be an array");
}

static bool descend(const Fields *fields, const char *step, const json_t *object, Fields *inner) {
    *inner = (Fields){.object = object, .error = fields->error};
    snprintf(inner->path, sizeof inner->path, "%.60s%.32s.", fields->path, step);
    return !object || json_is_object(object) || field_fail(fields, step, "must be an object");
}

bool field_object(const Fields *fields, const char *key, Fields *inner) {
    return descend(fields, key, json_member(fields->object, key), inner);
}

bool field_item(const Fields *fields, const char *key, size_t index, Fields *inner) {
    char step[64];
    snprintf(step, sizeof step, "%.32s[%zu]", key, index);
    return descend(fields, step, json_array_get(json_member(fields->object, key), index), inner);
}
