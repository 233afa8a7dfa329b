// Foundry Local's inference_model.json gives a pattern for each role in place of a chat template.
#pragma once

#include "format/checkpoint.h"

// Appends a Jinja template that is made of those patterns, or nothing if the folder has none.
bool foundry_template_find(const Checkpoint *checkpoint, bool adds_bos, Buffer *source,
                           Error *error);
