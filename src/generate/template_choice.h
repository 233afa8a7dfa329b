// Finds a variant's chat template: the user's, its own, Foundry's patterns, or its companion's.
#pragma once

#include "generate/runtime.h"

// Sets the runtime's template, or else its `template_error`. The tokenizer must be loaded.
bool template_choose(Runtime *runtime, const Load *load, Error *error);
