// What the name of a GGUF file says about it.
#pragma once

#include "base/slice.h"

// Ranks beyond those of the weight types that are preferred.
enum { GGUF_OTHER_WEIGHTS = 100, GGUF_CANNOT_RUN };

// The weight types, best first for a laptop, and then NULL.
const char *gguf_quantization(size_t rank);
int gguf_name_rank(const char *path);
// "Q4_K" is no word of "a-Q4_K_M.gguf", and "F16" is none of "a-BF16.gguf".
bool gguf_name_has_word(const char *path, const char *word);
// The number in "-of-00003.gguf" or 0, and in `stem` the size of what comes before the part's own.
unsigned long gguf_name_parts(const char *path, size_t *stem);
// Later parts, image projectors and importance matrices are GGUF files too.
bool gguf_name_starts_model(const char *path);
// The last word of a model's file name, which is usually its weight type.
Slice gguf_name_tag(const char *name);
