#include "cli/validate/findings.h"

#include "base/utf8.h"

json_t *json_vline(const char *format, va_list arguments) {
    Buffer text = {0};
    buffer_vprintf(&text, format, arguments);
    if (text.data) utf8_make_one_line(text.data);
    json_t *line = text.failed ? NULL : json_text(buffer_slice(&text));
    buffer_free(&text);
    return line;
}

json_t *json_line(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    json_t *line = json_vline(format, arguments);
    va_end(arguments);
    return line;
}

const char *text_member(const json_t *object, const char *key) {
    const char *text = json_string_value(json_member(object, key));
    return text ? text : "";
}
