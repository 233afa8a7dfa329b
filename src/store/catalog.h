// The built-in list of models, from catalog.json. Each entry is an object with:
//   name, aliases (optional), sources (hub repositories for the CPU, first choice first),
//   npu (optional: hub repositories, FastFlowLM's tags and Foundry Local's ids, likewise)
#pragma once

#include <jansson.h>

#include "store/name.h"

// Which model something is a build of: a catalog entry's name, or for a model outside the catalog
// the stem of its builds' names. It is empty if nothing tells.
typedef struct {
    char text[LONGEST_NAME + 1];
} Identity;

// All entries, as an array that the caller owns.
json_t *catalog_load(Error *error);
// The entry with this name or alias, or NULL.
const json_t *catalog_entry(const json_t *catalog, const char *name);
// Looks up a name or an alias, and turns an alias into the entry's own name. The caller owns
// `*sources`, which is NULL, without an error, if there is no such entry.
bool catalog_find(Name *name, json_t **sources, Error *error);

// Takes a catalog name, flm:TAG, a repository, or a vendor's name for a model or a build.
Identity catalog_identify(const json_t *catalog, const char *text);

static inline bool identity_same(const Identity *a, const Identity *b) {
    return a->text[0] && strcmp(a->text, b->text) == 0;
}
