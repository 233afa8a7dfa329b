#include "server/openai/envelope.h"

#include "server/openai/openai.h"
#include "server/options.h"

static const char *error_type(int status) {
    if (status == 401) return "authentication_error";
    if (status == 403) return "permission_error";
    return status < 500 ? "invalid_request_error" : "server_error";
}

static json_t *describe_error(int status, const Error *error) {
    return json_pack("{s{so ss sn ss}}", "error", "message", json_text(slice_of(error->message)),
                     "type", error_type(status), "param", "code",
                     status == 401 ? "invalid_api_key" : error_code_name(error->code));
}

const Dialect openai_dialect = {describe_error, "text/event-stream", "data: ", "\n\n"};

bool envelope_read(const Fields *body, Request *request, Delivery *delivery) {
    Fields stream_options;
    int64_t limit = NO_TOKEN_LIMIT;
    bool ok = field_bool(body, "stream", &delivery->stream) &&
              field_object(body, "stream_options", &stream_options) &&
              field_bool(&stream_options, "include_usage", &delivery->stream_usage) &&
              options_read_sampling(body, request) &&
              field_integer(body, "max_tokens", NO_TOKEN_LIMIT, INT32_MAX, &limit) &&
              field_integer(body, "max_completion_tokens", NO_TOKEN_LIMIT, INT32_MAX, &limit);
    request->max_tokens = (int32_t)limit;
    return ok;
}

bool envelope_has_logprobs(const Part *part) {
    return part->logprobs && (!part->delivery.stream || json_array_size(part->logprobs));
}

static json_t *describe_usage(const Usage *usage) {
    json_int_t prompt = usage->prompt.prompt_tokens, reply = usage->reply_tokens;
    return json_pack("{sI sI sI s{sI}}", "prompt_tokens", prompt, "completion_tokens", reply,
                     "total_tokens", prompt + reply, "prompt_tokens_details", "cached_tokens",
                     (json_int_t)usage->prompt.cached_tokens);
}

static void write_object(const Part *part, const ObjectNames *names, json_t *choices, bool is_last,
                         Buffer *out) {
    const Delivery *delivery = &part->delivery;
    json_t *object = json_pack("{ss+ ss sI sO so}", "id", names->id_prefix, part->id, "object",
                               delivery->stream ? names->chunk : names->whole, "created",
                               (json_int_t)part->created, "model", part->model, "choices", choices);
    if (!delivery->stream || delivery->stream_usage)
        object =
            json_put(object, "usage", is_last ? describe_usage(&part->done->usage) : json_null());
    if (is_last) object = json_put(object, "belay", json_incref(part->report));
    dialect_append(&openai_dialect, delivery->stream, object, out);
    if (is_last && delivery->stream) buffer_append_text(out, "data: [DONE]\n\n");
}

void envelope_write(const Part *part, const ObjectNames *names, const char *key, json_t *content,
                    json_t *logprobs, Buffer *out) {
    const Done *done = part->done;
    const char *finish = !done ? NULL : done->finish == FINISH_LENGTH ? "length" : "stop";
    json_t *choices = json_pack("[{si so so ss?}]", "index", 0, key, content, "logprobs", logprobs,
                                "finish_reason", finish);
    bool usage_follows = done && part->delivery.stream && part->delivery.stream_usage;
    write_object(part, names, choices, done && !usage_follows, out);
    if (usage_follows) write_object(part, names, json_array(), true, out);
}
