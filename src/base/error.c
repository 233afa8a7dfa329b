#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/utf8.h"

void error_set(Error *error, ErrorCode code, const char *format, ...) {
    char text[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    utf8_make_one_line(text);
    error->code = code;
    snprintf(error->message, sizeof error->message, "%s", text);
}

void error_prefix(Error *error, const char *format, ...) {
    char context[sizeof error->message / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    error_set(error, error->code, "%s: %s", context, error->message);
}

void error_out_of_memory(Error *error) {
    error_set(error, ERROR_MEMORY,
              "out of memory; close other programs, or use a smaller model or context");
}

const char *error_code_name(ErrorCode code) {
    static const char *const names[ERROR_CODE_COUNT] = {
        [ERROR_NONE] = "none",
        [ERROR_INVALID] = "invalid_request",
        [ERROR_NOT_FOUND] = "model_not_found",
        [ERROR_CONTEXT] = "context_length_exceeded",
        [ERROR_TEMPLATE] = "template_error",
        [ERROR_UNSUPPORTED] = "unsupported",
        [ERROR_DAMAGED] = "damaged_file",
        [ERROR_MEMORY] = "out_of_memory",
        [ERROR_SYSTEM] = "system_error",
        [ERROR_BUSY] = "busy",
        [ERROR_FAULT] = "engine_fault",
        [ERROR_CANCELLED] = "cancelled",
    };
    return names[code];
}
