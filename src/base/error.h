// A function that can fail takes an Error last, and returns false or NULL once it has filled it.
#pragma once

#include <stdbool.h>

#include "base/macros.h"

// Windows has macros by three of our names. Its header is read only once, so they stay undefined.
#ifdef _WIN32
#include <stddef.h>
#include <winerror.h>
#undef ERROR_NOT_FOUND
#undef ERROR_BUSY
#undef ERROR_CANCELLED
#endif

typedef enum {
    ERROR_NONE,
    ERROR_INVALID,     // the request or an argument is wrong
    ERROR_NOT_FOUND,   // no such model or file
    ERROR_CONTEXT,     // the prompt does not fit the context
    ERROR_TEMPLATE,    // the chat template is missing, broken, or refuses these messages
    ERROR_UNSUPPORTED, // well formed, but Belay cannot run it
    ERROR_DAMAGED,     // a file is cut short or contradicts itself
    ERROR_MEMORY,
    ERROR_SYSTEM, // the disk, the network or the operating system said no
    ERROR_BUSY,
    ERROR_FAULT, // an engine crashed, stalled or produced junk
    ERROR_CANCELLED,
    ERROR_CODE_COUNT,
} ErrorCode;

typedef struct {
    ErrorCode code;
    char message[1024]; // one line of valid UTF-8: the cause, then the remedy
} Error;

// The arguments may point into the message that they replace.
void error_set(Error *error, ErrorCode code, const char *format, ...) PRINTF_LIKE(3, 4);
// Puts "context: " before the message, such as the name of the file being read.
void error_prefix(Error *error, const char *format, ...) PRINTF_LIKE(2, 3);
void error_out_of_memory(Error *error);
// A stable name for programs, such as "context_length_exceeded".
const char *error_code_name(ErrorCode code);

#define FAIL(...) (error_set(__VA_ARGS__), false)
#define FAIL_MEMORY(error) (error_out_of_memory(error), false)
