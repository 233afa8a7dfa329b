// A model's files, mapped and checked: a GGUF file or split set, or a Hugging Face folder. Of a
// vendor's ONNX folder it holds only the settings.
#pragma once

#include "format/gguf.h"
#include "format/json.h"
#include "format/modules.h"
#include "os/mapping.h"

typedef struct CheckpointFile {
    struct CheckpointFile *next;
    const char *path;
    Mapping mapping;
} CheckpointFile;

typedef struct {
    const char *path; // the (first) GGUF file, or the folder
    bool is_gguf;
    Gguf gguf;       // a GGUF's metadata
    json_t *config;  // a folder's config.json; NULL if it holds only a tokenizer
    json_t *genai;   // an ONNX folder's genai_config.json, else NULL
    Modules modules; // its dense layers are the tensors dense.0.weight and so on
    Tensor *tensors; // of all files, sorted by name
    size_t tensor_count;
    CheckpointFile *files; // those that hold tensors
    Arena arena;
} Checkpoint;

// Opens a GGUF file (any part of a split one), a Hugging Face folder or a safetensors file in one,
// or a folder that holds one GGUF model. Reads headers only. Errors name the file at fault.
Checkpoint *checkpoint_open(const char *path, Error *error);
void checkpoint_close(Checkpoint *checkpoint);

const Tensor *checkpoint_tensor(const Checkpoint *checkpoint, const char *name);
// general.architecture or model_type. The data is NULL if there is none.
Slice checkpoint_architecture(const Checkpoint *checkpoint);
// Reads a JSON file of a folder, such as tokenizer_config.json. The caller owns `*object`, which
// is NULL, without an error, if the file is absent or the checkpoint is a GGUF.
bool checkpoint_read_json(const Checkpoint *checkpoint, const char *name, json_t **object,
                          Error *error);
