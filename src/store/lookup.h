// From what a user typed to a manifest. For the store's own files; others use store.h.
#pragma once

#include "store/manifest.h"

// Parses a name, and follows a catalog alias unless the user has a model of that very name.
bool lookup_name(const char *home, const char *text, Name *name, Error *error);
// As store_find and store_resolve.
bool lookup_installed(const char *home, const char *text, Manifest *manifest, Error *error);
bool lookup_name_or_path(const char *home, const char *text, Manifest *manifest, Error *error);
