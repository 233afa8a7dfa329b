// Reads one GGUF file from memory. Every length is checked here, so values can be trusted after.
#pragma once

#include "base/arena.h"
#include "format/tensor.h"

typedef enum {
    GGUF_U8,
    GGUF_I8,
    GGUF_U16,
    GGUF_I16,
    GGUF_U32,
    GGUF_I32,
    GGUF_F32,
    GGUF_BOOL,
    GGUF_STRING,
    GGUF_ARRAY,
    GGUF_U64,
    GGUF_I64,
    GGUF_F64,
    GGUF_TYPE_COUNT,
} GgufType;

// A single value reads like an array of one.
typedef struct {
    Slice key;
    GgufType type; // of the items
    bool is_array;
    size_t count;
    const uint8_t *items;
} GgufValue;

typedef struct {
    GgufValue *values;
    size_t value_count;
    Tensor *tensors;
    size_t tensor_count;
} Gguf;

// The result points into `file` and `arena`.
bool gguf_parse(Gguf *gguf, Slice file, Arena *arena, Error *error);

// NULL if the key is absent.
const GgufValue *gguf_find(const Gguf *gguf, const char *key);
// Whether the items are numbers or booleans. False for NULL.
bool gguf_is_numeric(const GgufValue *value);
double gguf_number_at(const GgufValue *value, size_t index);
// Walks an array of strings: start `cursor` at `items`, and call `count` times.
Slice gguf_next_string(const uint8_t **cursor);

// Single values. A key that is absent or of another type gives the fallback, or NULL data.
double gguf_number(const Gguf *gguf, const char *key, double fallback);
Slice gguf_string(const Gguf *gguf, const char *key);
