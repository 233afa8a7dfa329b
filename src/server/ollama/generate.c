// /api/chat and /api/generate.
#include "os/clock.h"
#include "server/logprobs.h"
#include "server/messages.h"
#include "server/ollama/ollama.h"
#include "server/options.h"
#include "server/reply.h"

static json_t *describe_error(int status, const Error *error) {
    (void)status;
    return json_pack("{so}", "error", json_text(slice_of(error->message)));
}

const Dialect ollama_dialect = {describe_error, "application/x-ndjson", "", "\n"};

static bool read_settings(const Fields *body, Request *request, Delivery *delivery) {
    Fields options;
    int64_t limit = NO_TOKEN_LIMIT;
    delivery->stream = true;
    bool ok = field_bool(body, "stream", &delivery->stream) &&
              options_read_logprobs(body, request) && field_object(body, "options", &options) &&
              options_read_sampling(&options, request) &&
              field_integer(&options, "num_predict", INT32_MIN, INT32_MAX, &limit);
    request->max_tokens = limit < 0 ? NO_TOKEN_LIMIT : (int32_t)limit;
    return ok;
}

static bool read_chat(const Fields *body, Request *request, Delivery *delivery) {
    request->truncate = true;
    bool ok = read_settings(body, request, delivery) &&
              field_bool(body, "truncate", &request->truncate) &&
              messages_read(body, &request->messages);
    delivery->load_only = !request->messages;
    return ok;
}

static bool read_generate(const Fields *body, Request *request, Delivery *delivery) {
    Slice prompt = {0}, system = {0};
    bool raw = false;
    if (!read_settings(body, request, delivery) || !field_string(body, "prompt", &prompt) ||
        !field_string(body, "system", &system) || !field_bool(body, "raw", &raw) ||
        !field_refuse(body, "context"))
        return false;
    delivery->load_only = !prompt.size;
    if (!raw)
        return (!system.size ||
                messages_append(&request->messages, "system", system, body->error)) &&
               messages_append(&request->messages, "user", prompt, body->error);
    if (system.size) return field_fail(body, "system", "cannot go with raw; put it in the prompt");
    request->input = INPUT_TEXT;
    buffer_append_slice(&request->text, prompt);
    return !request->text.failed || FAIL_MEMORY(body->error);
}

static json_t *current_time(void) {
    uv_timeval64_t now = {0};
    uv_gettimeofday(&now);
    return json_sprintf("%s.%06dZ", clock_utc_text(now.tv_sec).text, (int)now.tv_usec);
}

static json_t *add_ending(json_t *line, const Part *part) {
    const Usage *usage = &part->done->usage;
    const struct {
        const char *key;
        uint64_t value;
    } figures[] = {
        {"total_duration", usage->total_ns},
        {"load_duration", usage->load_ns},
        {"prompt_eval_count", usage->prompt.prompt_tokens},
        {"prompt_eval_duration", usage->prefill_ns},
        {"eval_count", usage->reply_tokens},
        {"eval_duration", usage->decode_ns},
    };
    const char *reason = part->done->finish == FINISH_LENGTH ? "length" : "stop";
    line = json_put(line, "done_reason", json_string(part->delivery.load_only ? "load" : reason));
    for (size_t i = 0; i < COUNT_OF(figures) && !part->delivery.load_only; i++)
        line = json_put(line, figures[i].key, json_integer((json_int_t)figures[i].value));
    return json_put(line, "belay", json_incref(part->report));
}

static json_t *begin_line(const Part *part, const char *key, json_t *content) {
    return json_pack("{sO so so sO* sb}", "model", part->model, "created_at", current_time(), key,
                     content, "logprobs", json_array_size(part->logprobs) ? part->logprobs : NULL,
                     "done", part->done != NULL);
}

static void write_line(const Part *part, json_t *line, Buffer *out) {
    if (part->done) line = add_ending(line, part);
    dialect_append(&ollama_dialect, part->delivery.stream, line, out);
}

static void write_chat(const Part *part, Buffer *out) {
    json_t *message = json_pack("{ss so}", "role", "assistant", "content", json_text(part->text));
    message = part_put_thinking(part, message, "thinking");
    write_line(part, begin_line(part, "message", message), out);
}

static void write_generate(const Part *part, Buffer *out) {
    json_t *line = begin_line(part, "response", json_text(part->text));
    write_line(part, part_put_thinking(part, line, "thinking"), out);
}

void ollama_chat(const Exchange *exchange) {
    static const Translator translator = {read_chat, logprobs_entry, write_chat};
    reply_start(exchange, &translator);
}

void ollama_generate(const Exchange *exchange) {
    static const Translator translator = {read_generate, logprobs_entry, write_generate};
    reply_start(exchange, &translator);
}
