#include "server/models.h"

#include "base/ascii.h"
#include "format/json.h"
#include "store/name.h"
#include "store/store.h"

// The server's own model may be called after a file, in a way that the store would not accept.
static bool is_same_name(const char *a, const char *b) {
    Name first, second;
    Error ignored;
    if (name_parse(&first, a, &ignored) && name_parse(&second, b, &ignored))
        return strcmp(first.key, second.key) == 0;
    return ascii_same(slice_of(a), b);
}

bool models_find(const Service *service, Slice name, Model *model, Error *error) {
    const Model *own = service->settings->model;
    if (!name.size && !own)
        return FAIL(error, ERROR_INVALID, "model is required; `belay list` shows the names");
    if (name.size && strlen(name.data) != name.size)
        return FAIL(error, ERROR_INVALID, "model must not contain a NUL character");
    if (own && (!name.size || is_same_name(name.data, own->name)))
        return model_copy(model, own, error);
    return store_find(service->settings->supervisor.home, name.data, model, error);
}

json_t *models_entry(const json_t *list, const char *name) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *entry = json_array_get(list, i);
        if (is_same_name(json_string_value(json_member(entry, "name")), name)) return entry;
    }
    return NULL;
}

// The own model's files may have gone since the start, which is no reason to fail the list.
static bool add_own_model(const ServerSettings *settings, json_t *list, Error *error) {
    const Model *own = settings->model;
    if (!own || !own->variant_count || models_entry(list, own->name)) return true;
    json_t *entry = store_describe(settings->supervisor.home, own->variants[0].path, error);
    if (!entry) return error->code != ERROR_MEMORY;
    return (json_array_insert_new(list, 0, entry) == 0 &&
            json_object_set_new(entry, "name", json_text(slice_of(own->name))) == 0) ||
           FAIL_MEMORY(error);
}

json_t *models_list(const Exchange *exchange) {
    const ServerSettings *settings = exchange->service->settings;
    Error error;
    json_t *list = store_list(settings->supervisor.home, &error);
    if (list && add_own_model(settings, list, &error)) return list;
    exchange_fail(exchange, &error, NULL);
    json_decref(list);
    return NULL;
}

json_t *models_translate(const json_t *list, json_t *(*translate)(const json_t *entry)) {
    json_t *translated = json_array();
    for (size_t i = 0; i < json_array_size(list); i++)
        translated = json_push(translated, translate(json_array_get(list, i)));
    return translated;
}
