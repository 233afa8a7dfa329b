// What a name that is given to `pull` asks for.
#pragma once

#include "store/catalog.h"

typedef struct {
    Name name; // that the download is stored under
    Identity identity;
    const json_t *entry;      // of the catalog, or NULL
    bool is_repository;       // and otherwise the entry is what to pull
    const char *vendor_build; // the text itself, if only a vendor's tool can fetch what it names
} Wish;

// The wish points into `text` and `catalog`.
bool wish_read(const char *home, const json_t *catalog, const char *text, Wish *wish, Error *error);
