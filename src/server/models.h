// The models that requests can name: those in the store, and the one that the server started with.
#pragma once

#include "server/exchange.h"

// A NUL follows `name`, which is never read as a path. An empty one means the server's own model.
bool models_find(const Service *service, Slice name, Model *model, Error *error);
// As store_list gives them, so with file paths, which are not for clients. On failure it
// answers the request and gives NULL.
json_t *models_list(const Exchange *exchange);
// The entry of such a list for a name, or NULL.
json_t *models_entry(const json_t *list, const char *name);

// Translates each entry of a list. NULL without memory.
json_t *models_translate(const json_t *list, json_t *(*translate)(const json_t *entry));
