// Reads one safetensors file from memory.
#pragma once

#include "base/arena.h"
#include "format/tensor.h"

// The tensors point into `file` and `arena`.
bool safetensors_parse(Slice file, Arena *arena, Tensor **tensors, size_t *count, Error *error);
