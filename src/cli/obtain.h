// Finding and fetching the model that a command names.
#pragma once

#include "cli/flags.h"
#include "store/model.h"

// store_pull, with its progress on standard error.
bool pull_with_progress(const char *home, const char *name, bool force, Error *error);
// Resolves the command's first word, and checks --variant against it.
bool obtain_model(const char *home, const Arguments *arguments, Model *model, Error *error);
// Likewise, but first pulls a catalog model that is missing, and offers to pull a CPU variant for a
// model that has none.
bool obtain_or_pull_model(const char *home, const Arguments *arguments, Model *model, Error *error);
