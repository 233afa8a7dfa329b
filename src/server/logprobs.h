// Log-probabilities as JSON. Each function gives NULL without memory.
#pragma once

#include "protocol/event.h"

// {token, logprob, bytes, top_logprobs: [{token, logprob, bytes}]}, as both Ollama and OpenAI's
// chat have it. The form has no use for the token's place in the text.
json_t *logprobs_entry(const Sampled *token, size_t offset);

json_t *logprobs_value(float logprob);
json_t *logprobs_bytes(Slice piece);
