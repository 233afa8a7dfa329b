// The models that requests can name: those in the store, and the one that the server started with.
#pragma once

#include "server/exchange.h"

// A NUL follows `name`, which is never read as a path. An empty one means the server's own model.
// `*wants_look` says that the result is in doubt until the survey has looked again.
bool models_find(const Service *service, Slice name, Model *model, bool *wants_look, Error *error);
// Answers later, from the survey's list. That has file paths, which are not for clients.
void models_answer(const Exchange *exchange, void (*answer)(const Exchange *, const json_t *list));
// The entry of such a list for a name, or NULL.
json_t *models_entry(const json_t *list, const char *name);

// Translates each entry of a list. NULL without memory.
json_t *models_translate(const json_t *list, json_t *(*translate)(const json_t *entry));
