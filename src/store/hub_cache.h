// Hugging Face's cache, where Lemonade keeps its ONNX folders and GGUF files.
#pragma once

#include "store/builds.h"

// `user_folder` may be NULL.
bool hub_cache_read(Builds *builds, const char *user_folder, Error *error);
// The repository that a path in such a cache comes from, or NULL.
const char *hub_cache_repository(Arena *arena, const char *path);
