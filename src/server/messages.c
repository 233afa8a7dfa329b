#include "server/messages.h"

#include "base/ascii.h"

static bool read_role(const Fields *message, const char **role) {
    static const char *const roles[][2] = {
        {"system", "system"},       {"developer", "system"}, {"user", "user"},
        {"assistant", "assistant"}, {"tool", "tool"},
    };
    Slice given = {0};
    if (!field_require(message, "role") || !field_string(message, "role", &given)) return false;
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        *role = roles[i][1];
        if (ascii_same(given, roles[i][0])) return true;
    }
    return FAIL(message->error, ERROR_INVALID,
                "%srole is \"%.*s\", but must be system, developer, user, assistant or tool",
                message->path, SLICE_ARGS(given));
}

static bool read_part(const Fields *message, size_t index, Slice *text) {
    *text = json_slice(json_array_get(json_member(message->object, "content"), index));
    if (text->data) return true;
    Fields part;
    Slice type = slice_of("text");
    if (!field_item(message, "content", index, &part) || !field_string(&part, "type", &type))
        return false;
    if (!slice_is(type, "text") && !slice_is(type, "input_text") && !slice_is(type, "output_text"))
        return FAIL(part.error, ERROR_INVALID,
                    "%stype is \"%.*s\", which is not supported yet; send only text", part.path,
                    SLICE_ARGS(type));
    return field_require(&part, "text") && field_string(&part, "text", text);
}

static bool read_content(const Fields *message, Buffer *text) {
    const json_t *content = json_member(message->object, "content");
    if (content && !json_is_string(content) && !json_is_array(content))
        return field_fail(message, "content", "must be a string or an array of text parts");
    buffer_append_slice(text, json_slice(content));
    for (size_t i = 0; i < json_array_size(content); i++) {
        Slice part;
        if (!read_part(message, i, &part)) return false;
        buffer_append_slice(text, part);
    }
    return !text->failed || FAIL_MEMORY(message->error);
}

// Copies the member `from`, unless it is absent or empty.
static bool copy_string(const Fields *source, const char *from, json_t *target, const char *to) {
    Slice text = {0};
    if (!field_string(source, from, &text)) return false;
    return !text.size || json_object_set(target, to, json_member(source->object, from)) == 0 ||
           FAIL_MEMORY(source->error);
}

// Ollama sends an object, and OpenAI the text of one.
static json_t *read_arguments(const Fields *function) {
    json_t *given = json_member(function->object, "arguments");
    if (json_is_object(given)) return json_incref(given);
    Slice text = given ? ascii_trim(json_slice(given)) : slice_of("");
    json_t *parsed =
        text.data ? json_parse(text.size ? text : slice_of("{}"), function->error) : NULL;
    if (json_is_object(parsed)) return parsed;
    if (parsed || !text.data || function->error->code == ERROR_INVALID)
        field_fail(function, "arguments", "must be a JSON object, or a string that holds one");
    json_decref(parsed);
    return NULL;
}

static bool read_tool_call(const Fields *call, json_t *calls) {
    Fields function;
    Slice name = {0};
    if (!field_require(call, "function") || !field_object(call, "function", &function) ||
        !field_require(&function, "name") || !field_string(&function, "name", &name))
        return false;
    json_t *arguments = read_arguments(&function);
    if (!arguments) return false;
    json_t *plain = json_pack("{ss s{so so}}", "type", "function", "function", "name",
                              json_text(name), "arguments", arguments);
    if (json_array_append_new(calls, plain) != 0) return FAIL_MEMORY(call->error);
    return copy_string(call, "id", plain, "id");
}

static bool read_tool_calls(const Fields *message, json_t *plain) {
    const json_t *given = NULL;
    if (!field_array(message, "tool_calls", &given)) return false;
    if (!json_array_size(given)) return true; // templates test whether the member is there
    json_t *calls = json_array();
    if (json_object_set_new(plain, "tool_calls", calls) != 0) return FAIL_MEMORY(message->error);
    for (size_t i = 0; i < json_array_size(given); i++) {
        Fields call;
        if (!field_item(message, "tool_calls", i, &call) || !read_tool_call(&call, calls))
            return false;
    }
    return true;
}

static bool read_extras(const Fields *message, json_t *plain) {
    // Clients have three names for reasoning, and templates two.
    static const char *const copies[][2] = {
        {"tool_name", "name"},
        {"name", "name"},
        {"tool_call_id", "tool_call_id"},
        {"reasoning", "reasoning_content"},
        {"thinking", "reasoning_content"},
        {"reasoning_content", "reasoning_content"},
    };
    for (size_t i = 0; i < COUNT_OF(copies); i++)
        if (!copy_string(message, copies[i][0], plain, copies[i][1])) return false;
    Fields copied = {.object = plain, .error = message->error};
    return copy_string(&copied, "reasoning_content", plain, "thinking") &&
           read_tool_calls(message, plain);
}

static bool read_message(const Fields *message, json_t **messages) {
    const char *role = NULL;
    Buffer content = {0};
    bool ok = read_role(message, &role) && field_refuse(message, "images") &&
              field_refuse(message, "audio") && read_content(message, &content) &&
              messages_append(messages, role, buffer_slice(&content), message->error);
    buffer_free(&content);
    return ok && read_extras(message, json_array_get(*messages, json_array_size(*messages) - 1));
}

bool messages_read(const Fields *body, json_t **messages) {
    const json_t *given = NULL;
    if (!field_array(body, "messages", &given)) return false;
    for (size_t i = 0; i < json_array_size(given); i++) {
        Fields message;
        if (!field_item(body, "messages", i, &message) || !read_message(&message, messages))
            return false;
    }
    return true;
}

bool messages_append(json_t **messages, const char *role, Slice content, Error *error) {
    *messages = json_push(*messages ? *messages : json_array(),
                          json_pack("{ss so}", "role", role, "content", json_text(content)));
    return *messages || FAIL_MEMORY(error);
}
