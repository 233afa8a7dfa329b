// What a sentence-transformers folder does with its model's output, as modules.json lists it.
#pragma once

#include "base/arena.h"
#include "base/error.h"

// Numbered as in GGUF.
typedef enum { POOLING_NONE, POOLING_MEAN, POOLING_FIRST, POOLING_LAST, POOLING_COUNT } Pooling;

enum { MOST_DENSE_LAYERS = 4 };

typedef struct {
    Pooling pooling;     // POOLING_NONE if the folder has no modules.json
    size_t longest_text; // in tokens; 0 if it does not say
    size_t dense_count;
    struct {
        const char *weights; // the path of a safetensors file
        bool has_tanh;
    } dense[MOST_DENSE_LAYERS];
} Modules;

bool modules_read(Modules *modules, const char *folder, Arena *arena, Error *error);
