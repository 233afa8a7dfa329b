// The built-in list of models, from catalog.json. Each entry is an object with:
//   name, aliases (optional), sources (hub repositories, first choice first)
#pragma once

#include <jansson.h>

#include "store/name.h"

// All entries, as an array that the caller owns.
json_t *catalog_load(Error *error);
// Looks up a name or an alias, and turns an alias into the entry's own name. The caller owns
// `*sources`, which is NULL, without an error, if there is no such entry.
bool catalog_find(Name *name, json_t **sources, Error *error);
