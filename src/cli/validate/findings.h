// What validate finds, as the JSON that docs/validate.md describes. Every output is made from it.
#pragma once

#include "cli/flags.h"
#include "format/json.h"
#include "store/model.h"

// Both give an object whose "sound" says whether it passed. NULL means that it could not be tried.
json_t *examine_machine(const char *home, Error *error);
json_t *examine_model(const char *home, const Model *model, const Arguments *arguments,
                      Error *error);

// A string of one line, whatever the arguments hold. NULL without memory.
json_t *json_line(const char *format, ...) PRINTF_LIKE(1, 2);
json_t *json_vline(const char *format, va_list arguments) PRINTF_LIKE(1, 0);
// A string member, or "".
const char *text_member(const json_t *object, const char *key);
