// A variant's location as a user gives it: a path, `flm:TAG` or a URL.
#pragma once

#include "store/model.h"

// Whether the text is meant as `flm:TAG` or a URL, sound or not.
bool place_is_vendor(const char *text);
// Errors never repeat a URL, which may hold a secret.
bool place_check_vendor(const char *text, Error *error);
// A model with that one variant. A folder that only holds one ONNX model stands for that model.
bool place_model(const char *text, Model *model, Error *error);
