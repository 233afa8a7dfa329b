#include "store/catalog.h"

#include "base/ascii.h"
#include "format/json.h"

static const unsigned char catalog_text[] = {
#include "catalog.inc"
};

json_t *catalog_load(Error *error) {
    return json_parse((Slice){(const char *)catalog_text, sizeof catalog_text}, error);
}

static bool answers_to(const json_t *entry, const Name *name) {
    const json_t *aliases = json_member(entry, "aliases");
    for (size_t i = 0; i < json_array_size(aliases); i++)
        if (ascii_same(json_slice(json_array_get(aliases, i)), name->text)) return true;
    return ascii_same(json_slice(json_member(entry, "name")), name->text);
}

bool catalog_find(Name *name, json_t **sources, Error *error) {
    *sources = NULL;
    json_t *catalog = catalog_load(error);
    bool ok = catalog;
    for (size_t i = 0; ok && !*sources && i < json_array_size(catalog); i++) {
        const json_t *entry = json_array_get(catalog, i);
        if (!answers_to(entry, name)) continue;
        ok = name_parse(name, json_string_value(json_member(entry, "name")), error);
        if (ok) *sources = json_incref(json_member(entry, "sources"));
    }
    json_decref(catalog);
    return ok;
}
