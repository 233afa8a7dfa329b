// Weight types and the tensors of a model file.
#pragma once

#include "base/error.h"
#include "base/slice.h"

typedef enum {
    TYPE_F32,
    TYPE_F16,
    TYPE_BF16,
    TYPE_Q8_0,
    TYPE_Q4_0,
    TYPE_Q4_1,
    TYPE_Q5_0,
    TYPE_Q5_1,
    TYPE_IQ4_NL,
    TYPE_MXFP4,
    TYPE_Q2_K,
    TYPE_Q3_K,
    TYPE_Q4_K,
    TYPE_Q5_K,
    TYPE_Q6_K,
    TYPE_IQ4_XS,
    TYPE_COUNT,
    TYPE_UNSUPPORTED = TYPE_COUNT,
} WeightType;

typedef struct {
    const char *name;
    uint32_t gguf_id;
    uint32_t block_values, block_bytes;
} WeightTypeInfo;

extern const WeightTypeInfo weight_types[TYPE_COUNT];

static inline size_t weight_row_bytes(WeightType type, size_t columns) {
    return columns / weight_types[type].block_values * weight_types[type].block_bytes;
}

enum { TENSOR_MAX_RANK = 8 };

typedef struct {
    Slice name;
    const char *file;
    WeightType type;
    const char *type_name; // also for an unsupported type, which is an error only when used
    uint32_t rank;
    uint64_t shape[TENSOR_MAX_RANK]; // innermost first
    uint64_t values;                 // the product of the shape
    const uint8_t *data;             // in the mapped file, at any alignment
    uint64_t bytes;
} Tensor;

// Works out `values` and `bytes` from the type and shape.
bool tensor_measure(Tensor *tensor, Error *error);
// Points `data` at `offset` within `area`, if the tensor fits there.
bool tensor_place(Tensor *tensor, Slice area, uint64_t offset, Error *error);
// Sorts one file's tensors by position, and refuses any that share bytes.
bool tensors_check_overlap(Tensor *tensors, size_t count, Error *error);
