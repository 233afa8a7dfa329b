// /v1/embeddings.
#include "server/openai/openai.h"
#include "server/vectors.h"

static bool read_embeddings(const Fields *body, Request *request, Delivery *delivery) {
    Slice format = slice_of("float");
    request->embedding.normalize = true;
    if (!field_require(body, "input") || !field_string(body, "encoding_format", &format) ||
        !vectors_read(body, "input", request, delivery))
        return false;
    if (!delivery->vectors) return field_fail(body, "input", "must not be empty");
    delivery->as_base64 = slice_is(format, "base64");
    return delivery->as_base64 || slice_is(format, "float") ||
           field_fail(body, "encoding_format", "must be float or base64");
}

static void write_embeddings(const Part *part, Buffer *out) {
    json_int_t tokens = part->done->usage.prompt.prompt_tokens;
    vectors_begin_object(json_pack("{ss sO s{sI sI} sO}", "object", "list", "model", part->model,
                                   "usage", "prompt_tokens", tokens, "total_tokens", tokens,
                                   "belay", part->report),
                         out);
    buffer_append_text(out, ",\"data\":[");
    for (size_t i = 0; i < part->delivery.vectors; i++) {
        buffer_printf(out, "%s{\"object\":\"embedding\",\"index\":%zu,\"embedding\":", i ? "," : "",
                      i);
        vectors_append(part, i, out);
        buffer_append_byte(out, '}');
    }
    buffer_append_text(out, "]}");
}

void openai_embeddings(const Exchange *exchange) {
    static const Translator translator = {read_embeddings, NULL, write_embeddings};
    reply_start(exchange, &translator);
}
