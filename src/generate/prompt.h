// A request's input as tokens.
#pragma once

#include "generate/runtime.h"

typedef struct {
    Tokens tokens; // the caller's to free, after a failure too
    size_t dropped_messages;
    Opening opening; // of a chat
} Prompt;

// A request that forbids thinking gets a prompt that leads to the answer, whatever the template.
bool prompt_render(Runtime *runtime, const Request *request, const json_t *messages,
                   MarkedText *out, Error *error);
bool prompt_encode(Runtime *runtime, const Request *request, Prompt *prompt, Error *error);
// As prompt_encode, but the result is one that the engine can run: not empty, of known ids, and
// within the context, from which old turns are dropped if the request allows it.
bool prompt_fit(Runtime *runtime, const Request *request, Prompt *prompt, Error *error);
// Appends text in which nothing counts as a control token.
bool prompt_append_plain(Runtime *runtime, Slice text, bool continues, Tokens *tokens,
                         Error *error);
bool prompt_check_ids(const Runtime *runtime, const Tokens *tokens, Error *error);
