// Turns the messages of any dialect into the one form that chat templates expect.
#pragma once

#include "server/fields.h"

// Reads `messages`, if there are any, into a new array of objects with `role` and a string
// `content`, and perhaps name, tool_call_id, tool_calls, and reasoning_content with its twin
// thinking. The caller owns the array, also after a failure.
bool messages_read(const Fields *body, json_t **messages);
// Adds a plain message to an array, which it makes if that is NULL.
bool messages_append(json_t **messages, const char *role, Slice content, Error *error);
