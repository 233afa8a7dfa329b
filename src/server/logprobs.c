#include "server/logprobs.h"

#include <math.h>

#include "format/json.h"

// jansson prints 17 digits, so the float arrives exactly. JSON has no infinity, and for an
// impossible token OpenAI sends -9999.
json_t *logprobs_value(float logprob) {
    return json_real(isfinite(logprob) ? logprob : -9999);
}

json_t *logprobs_bytes(Slice piece) {
    json_t *bytes = json_array();
    for (size_t i = 0; i < piece.size; i++)
        bytes = json_push(bytes, json_integer((uint8_t)piece.data[i]));
    return bytes;
}

static json_t *describe(const Candidate *candidate) {
    return json_pack("{so so so}", "token", json_text(candidate->piece), "logprob",
                     logprobs_value(candidate->logprob), "bytes", logprobs_bytes(candidate->piece));
}

json_t *logprobs_entry(const Sampled *token, size_t offset) {
    (void)offset;
    json_t *top = json_array();
    for (uint32_t i = 0; i < token->top_count; i++) top = json_push(top, describe(&token->top[i]));
    return json_put(describe(&token->chosen), "top_logprobs", top);
}
