// /v1/chat/completions.
#include "server/logprobs.h"
#include "server/messages.h"
#include "server/openai/envelope.h"
#include "server/openai/openai.h"
#include "server/options.h"

static bool read_chat(const Fields *body, Request *request, Delivery *delivery) {
    return envelope_read(body, request, delivery) && options_read_logprobs(body, request) &&
           messages_read(body, &request->messages) &&
           (request->messages || field_fail(body, "messages", "must hold at least one message"));
}

static void write_chat(const Part *part, Buffer *out) {
    static const ObjectNames names = {"chatcmpl-", "chat.completion", "chat.completion.chunk"};
    json_t *message = json_pack("{ss* so}", "role", part->is_first ? "assistant" : NULL, "content",
                                json_text(part->text));
    message = part_put_thinking(part, message, "reasoning_content");
    json_t *logprobs = envelope_has_logprobs(part)
                           ? json_pack("{sO sn}", "content", part->logprobs, "refusal")
                           : json_null();
    envelope_write(part, &names, part->delivery.stream ? "delta" : "message", message, logprobs,
                   out);
}

void openai_chat(const Exchange *exchange) {
    static const Translator translator = {read_chat, logprobs_entry, write_chat};
    reply_start(exchange, &translator);
}
