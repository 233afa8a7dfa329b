// What a stage's session_options mean for the way that it is fed.
#pragma once

#include "engine/onnx/config.h"

// A copy of `inherited` with `own` on top. Either may be NULL. NULL without memory.
json_t *session_options_merge(const json_t *inherited, const json_t *own);
// Whether they ask for more than ONNX Runtime's own CPU provider.
bool session_options_name_device(const json_t *options);
// Narrows the config to what the provider can take, or refuses one that Belay cannot drive.
bool provider_limits_apply(Config *config, const json_t *options, Error *error);
