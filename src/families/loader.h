// The state of one load. Format differences end here.
#pragma once

#include "families/family.h"

typedef struct {
    Network *network;
    const Checkpoint *checkpoint;
    const LoadOptions *options;
    Pool *pool;
    bool *claimed; // for each of the checkpoint's tensors
    Error *error;
} Loader;

// settings.c
// Fails with the name of the file that holds the settings. Always returns false.
bool loader_fail(const Loader *loader, ErrorCode code, const char *format, ...) PRINTF_LIKE(3, 4);
// Reads a row's number. In a config it is sought in `section`, if that is not NULL, then at the
// top.
bool loader_number(const Loader *loader, const SettingRow *row, const json_t *section, double *out);
bool load_settings(Loader *loader);

// rope.c. Also settles the context length, since the two depend on each other.
bool load_rope(Loader *loader);

// weights.c
// Reads a tensor of `count` values as floats. `*out` stays NULL if there is no such tensor.
bool loader_optional_vector(Loader *loader, const char *name, size_t count, const float **out);
bool load_weights(Loader *loader);

// quantize.c
// Replaces a float matrix with a quantized copy that the network owns, if the type can hold it.
bool loader_quantize(Loader *loader, Matrix *matrix, WeightType type);
void free_quantized(Network *network);
