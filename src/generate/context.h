// Feeds tokens to the engine, reusing the prefix that it holds. Every row of logits that comes out
// of here has passed the guard.
#pragma once

#include "generate/runtime.h"

bool context_open(Runtime *runtime, Context *context, Error *error);
void context_close(Runtime *runtime, Context *context);

// Keeps what the context has in common with `tokens`, up to `most`. Returns how many survived.
size_t context_rewind(Runtime *runtime, Context *context, const Tokens *tokens, size_t most);
// Runs the rest of `tokens`, at least one, and returns the logits that follow the last.
const float *context_extend(Runtime *runtime, Context *context, const Tokens *tokens, Error *error);
// Gives the log-probability of each token from `first` on, running at most `step` of those at once.
bool context_score(Runtime *runtime, Context *context, const Tokens *tokens, size_t first,
                   size_t step, float *logprobs, Error *error);
