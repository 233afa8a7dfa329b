#include "server/options.h"

enum { RANDOM_SEED = -1 };

static bool read_count(const Fields *options, const char *key, double *setting) {
    int64_t count = 0;
    if (!field_integer(options, key, INT32_MIN, INT32_MAX, &count)) return false;
    if (json_member(options->object, key)) *setting = (double)count;
    return true;
}

// vLLM's clients and Ollama's turn top-k off with -1.
static bool read_top_k(const Fields *options, double *top_k) {
    if (!read_count(options, "top_k", top_k)) return false;
    if (*top_k == -1) *top_k = 0;
    return true;
}

static bool read_seed(const Fields *options, Request *request) {
    int64_t seed = RANDOM_SEED;
    if (!field_integer(options, "seed", INT64_MIN, INT64_MAX, &seed)) return false;
    request->has_seed = seed != RANDOM_SEED;
    request->seed = request->has_seed ? (uint64_t)seed : 0;
    return true;
}

static bool add_stop(const Fields *options, json_t *stop, Request *request) {
    if (!json_is_string(stop))
        return field_fail(options, "stop", "must be a string or an array of strings");
    if (!json_string_length(stop)) return true;
    request->stop = json_push(request->stop ? request->stop : json_array(), json_incref(stop));
    return request->stop || FAIL_MEMORY(options->error);
}

static bool read_stops(const Fields *options, Request *request) {
    json_t *given = json_member(options->object, "stop");
    if (given && !json_is_array(given)) return add_stop(options, given, request);
    for (size_t i = 0; i < json_array_size(given); i++)
        if (!add_stop(options, json_array_get(given, i), request)) return false;
    return true;
}

bool options_read_sampling(const Fields *options, Request *request) {
    Sampling *sampling = &request->sampling;
    return field_number(options, "temperature", &sampling->temperature) &&
           read_top_k(options, &sampling->top_k) &&
           field_number(options, "top_p", &sampling->top_p) &&
           field_number(options, "min_p", &sampling->min_p) &&
           field_number(options, "repetition_penalty", &sampling->repeat_penalty) &&
           field_number(options, "repeat_penalty", &sampling->repeat_penalty) &&
           read_count(options, "repeat_last_n", &sampling->repeat_last_n) &&
           field_number(options, "presence_penalty", &sampling->presence_penalty) &&
           field_number(options, "frequency_penalty", &sampling->frequency_penalty) &&
           read_seed(options, request) && read_stops(options, request);
}

bool options_read_logprobs(const Fields *body, Request *request) {
    int64_t top = 0;
    if (!field_integer(body, "top_logprobs", 0, MOST_TOP_LOGPROBS, &top)) return false;
    request->logprobs = top > 0;
    if (!field_bool(body, "logprobs", &request->logprobs)) return false;
    request->top_logprobs = request->logprobs ? (uint32_t)top : 0;
    return true;
}

typedef struct {
    bool is_given, enabled;
    const char *effort;
} Thinking;

static bool read_switch(const Fields *fields, const char *key, Thinking *thinking) {
    const json_t *value = json_member(fields->object, key);
    if (!value) return true;
    const char *effort = thinking_effort(json_slice(value));
    if (!effort && !json_is_boolean(value) && !slice_is(json_slice(value), "none"))
        return field_fail(fields, key, "must be true, false, none, low, medium or high");
    *thinking = (Thinking){true, effort || json_is_true(value), effort ? effort : thinking->effort};
    return true;
}

// Each client has its own name for this. The later ones win.
static bool read_thinking(const Fields *body, Request *request) {
    Thinking thinking = {0};
    Fields reasoning, variables;
    return field_object(body, "reasoning", &reasoning) &&
           field_object(body, "chat_template_kwargs", &variables) &&
           read_switch(&reasoning, "effort", &thinking) &&
           read_switch(body, "reasoning_effort", &thinking) &&
           read_switch(body, "think", &thinking) &&
           read_switch(&variables, "reasoning_effort", &thinking) &&
           read_switch(&variables, "enable_thinking", &thinking) &&
           (!thinking.is_given ||
            request_set_thinking(request, thinking.enabled, thinking.effort) ||
            FAIL_MEMORY(body->error));
}

static bool refuse_several(const Fields *body, const char *key) {
    int64_t count = 1;
    return field_integer(body, key, 1, INT32_MAX, &count) &&
           (count == 1 ||
            field_fail(body, key, "above 1 is not supported yet; send more requests"));
}

static bool refuse_formats(const Fields *body) {
    Fields format;
    Slice type = slice_of("text");
    if (!field_object(body, "response_format", &format) || !field_string(&format, "type", &type))
        return false;
    if (!slice_is(type, "text"))
        return field_fail(body, "response_format", "other than text is not supported yet");
    return slice_is(json_slice(json_member(body->object, "format")), "text") ||
           field_refuse(body, "format");
}

// With no tools, "auto" and "none" both mean an ordinary reply.
static bool refuse_tool_choice(const Fields *body) {
    Slice choice = json_slice(json_member(body->object, "tool_choice"));
    return slice_is(choice, "auto") || slice_is(choice, "none") ||
           field_refuse(body, "tool_choice");
}

static bool refuse_unsupported(const Fields *body) {
    static const char *const keys[] = {
        "tools", "functions", "images",   "audio",         "logit_bias",
        "echo",  "suffix",    "template", "chat_template",
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!field_refuse(body, keys[i])) return false;
    return refuse_tool_choice(body) && refuse_formats(body) && refuse_several(body, "n") &&
           refuse_several(body, "best_of");
}

bool options_read_common(const Fields *body, Request *request) {
    int64_t variant = 0;
    if (!field_integer(body, "variant", 1, INT32_MAX, &variant)) return false;
    request->variant = (uint32_t)variant;
    return refuse_unsupported(body) && read_thinking(body, request);
}
