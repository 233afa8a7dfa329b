// /v1/models and /v1/models/ID.
#include "server/models.h"

#include "format/json.h"
#include "server/openai/openai.h"

static json_t *describe(json_t *name, json_int_t created) {
    return json_pack("{so ss sI ss}", "id", name, "object", "model", "created", created, "owned_by",
                     "belay");
}

static json_t *describe_entry(const json_t *entry) {
    return describe(json_incref(json_member(entry, "name")),
                    json_integer_value(json_member(entry, "modified")));
}

static void send_models(const Exchange *exchange, const json_t *list) {
    exchange_send(exchange, json_pack("{ss so}", "object", "list", "data",
                                      models_translate(list, describe_entry)));
}

void openai_models(const Exchange *exchange) {
    models_answer(exchange, send_models);
}

// A model may have names that the list does not show.
static void send_model(const Exchange *exchange, const json_t *list) {
    (void)list;
    Model model;
    Error error;
    bool wants_look;
    if (!models_find(exchange->service, slice_of(exchange->subject), &model, &wants_look, &error)) {
        exchange_fail(exchange, &error, NULL);
        return;
    }
    exchange_send(exchange,
                  describe(json_text(slice_of(model.name)), model.modified_ns / 1000000000));
    model_free(&model);
}

void openai_model(const Exchange *exchange) {
    models_answer(exchange, send_model);
}
