// A model's settings and weights, loaded and ready to run.
#pragma once

#include "format/checkpoint.h"
#include "ops/ops.h"
#include "protocol/load.h"

// What the files say. A family's table fills the fields that it has; the rest stay zero.
typedef struct {
    size_t layers, width, ffn_width, vocabulary;
    size_t heads, kv_heads, head_size;
    size_t context_length;
    size_t window, first_windowed_layer;
    bool has_window, tied;
    double epsilon;
} Settings;

typedef struct {
    const float *attention_norm, *ffn_norm;
    Matrix query, key, value, attention_out;
    const float *query_norm, *key_norm; // of each head, or NULL
    Matrix gate, up, down;
    Attention attention;
} Layer;

typedef struct Family Family;

typedef struct {
    const Family *family;
    Settings settings;
    size_t longest_context; // that the model supports
    size_t context_length;  // that it is loaded for
    Rope rope;
    Matrix embedding, output;
    const float *output_norm;
    Layer *layers;

    Arena arena;
    struct OwnedPages *owned; // weights that were quantized in memory
} Network;

// The checkpoint must outlive the network. After a failure, network_free is still due.
bool network_load(Network *network, const Checkpoint *checkpoint, const LoadOptions *options,
                  Pool *pool, Error *error);
void network_free(Network *network);
// Fills a row of `logits` for each output that the step's runs ask for.
void network_forward(const Network *network, Step *step, Rows logits);
