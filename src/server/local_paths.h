// Errors name files by their whole paths, which are for the log and not for clients.
#pragma once

#include <jansson.h>

#include "store/model.h"

// Takes the folders of the model's variants out of the message, and then Belay's home and the
// user's. Either of `home` and `model` may be NULL, to leave that step out.
void local_paths_hide(Error *error, const char *home, const Model *model);
// The same for the member `key` of each object in an array.
void local_paths_hide_in(json_t *objects, const char *key, const char *home, const Model *model);
