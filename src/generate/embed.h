// Turns texts into vectors, as many at once as the engine takes, each under the guard.
#pragma once

#include "generate/runtime.h"

// Sends START, and appends a vector of floats to `values` for each of the request's inputs.
bool embed_request(Runtime *runtime, const Request *request, Buffer *values, Error *error);
// The self-check of an embedding model. Appends its measurements to `report` as JSON.
bool embed_check(Runtime *runtime, Buffer *report, Error *error);

// The tokens of a text, between those that the model expects around it.
bool embed_encode(Runtime *runtime, Slice text, Tokens *tokens, Error *error);
// Drops what does not fit the context, except for the closing token.
void embed_truncate(const Runtime *runtime, Tokens *tokens);
// Appends the raw vectors. The texts must fit the context, and none may be empty.
bool embed_texts(Runtime *runtime, const Tokens *texts, size_t count, Buffer *values, Error *error);
double vector_dot(const float *a, const float *b, size_t width);
