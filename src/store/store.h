// The models that are installed under BELAY_HOME. `home` is that folder in every call.
#pragma once

#include <jansson.h>

#include "store/model.h"

// BELAY_HOME, or this system's usual place. The caller frees it. Nothing is created.
char *store_home(Error *error);

// Finds an installed model by name, and never reads the name as a path, so it is safe for
// requests. If there is none, the error is ERROR_NOT_FOUND and gives the command to run.
bool store_find(const char *home, const char *name, Model *model, Error *error);
// For the command line: a name as above, or the path of a file or folder.
bool store_resolve(const char *home, const char *name_or_path, Model *model, Error *error);

// An array of installed models, sorted by name. Each is an object with:
//   name, modified_at (RFC 3339), modified (seconds since 1970), size (bytes), digest (64 hex),
//   variants: [{path, size, format, family, parameter_size, quantization_level}]
// A variant whose files cannot be read has empty details and an `error`, and fails no other.
json_t *store_list(const char *home, Error *error);
