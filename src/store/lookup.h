// From what a user typed to a manifest. For the store's own files; others use store.h.
#pragma once

#include "store/finder.h"
#include "store/manifest.h"

// Parses a name, and follows a catalog alias unless the user has a model of that very name.
bool lookup_name(const char *home, const char *text, Name *name, Error *error);
// Tries the user's names, then a path if the finder takes those, then what other programs keep.
// The manifest has the variants that join the stored ones too.
bool lookup_model(Finder *finder, const char *text, Manifest *manifest, Error *error);
