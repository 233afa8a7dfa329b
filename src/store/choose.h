// Which of a repository's files make the model.
#pragma once

#include "store/hub.h"

#define SHARD_INDEX "model.safetensors.index.json"

typedef enum { CHOICE_SAFETENSORS, CHOICE_GGUF, CHOICE_ONNX } ChoiceFormat;

typedef struct {
    HubFiles files; // a GGUF model, or an ONNX folder's genai_config.json, comes first
    ChoiceFormat format;
    size_t folder_size; // of the part of an ONNX folder's paths that they all share
} Choice;

// Where a file goes in the download's folder. It is a plain path, and no two are alike.
const char *choice_name(const Choice *choice, size_t index);
// Adds a file of the listing, unless it is there already.
bool choose_take(const HubFiles *listing, const char *path, Choice *choice, Error *error);

// Whether choosing without a quantization needs the content of SHARD_INDEX.
bool choose_needs_index(const HubFiles *listing);
// `quantization` is a word of a GGUF's name, such as Q8_0, or of an ONNX folder's, or NULL for
// the best that can run. If nothing suits, the error is ERROR_UNSUPPORTED or ERROR_NOT_FOUND.
bool choose_files(Arena *arena, const HubFiles *listing, const char *quantization,
                  const json_t *index, Choice *choice, Error *error);
