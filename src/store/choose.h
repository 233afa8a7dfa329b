// Which of a repository's files make the model.
#pragma once

#include "store/hub.h"

#define SHARD_INDEX "model.safetensors.index.json"

typedef struct {
    HubFiles files; // path_name of each is a plain name, and no two are alike
    bool is_gguf;   // then the first file is the model, and otherwise their folder is
} Choice;

// Whether choosing without a quantization needs the content of SHARD_INDEX.
bool choose_needs_index(const HubFiles *listing);
// `quantization` is a word of a GGUF's name, such as Q8_0, or NULL for the best that can run.
// If nothing suits, the error is ERROR_UNSUPPORTED or ERROR_NOT_FOUND.
bool choose_files(Arena *arena, const HubFiles *listing, const char *quantization,
                  const json_t *index, Choice *choice, Error *error);
