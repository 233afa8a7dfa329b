// The stages that a prompt, or one new token, goes through, with the source of every input.
#pragma once

#include "engine/onnx/cache.h"
#include "engine/onnx/config.h"

typedef struct {
    enum { SOURCE_NUMBERS, SOURCE_CACHE, SOURCE_STAGE } kind;
    const Port *port;
    Role role; // of numbers, which the engine writes into `numbers`
    Buffer numbers;
    size_t tensor, layer;  // of the cache
    Binding *present;      // where the stage writes that tensor
    const Binding *output; // of an earlier stage
    bool comes_from_body;
} Source;

// A stage on a route. It is asked only for those outputs that something reads.
typedef struct {
    const Stage *stage;
    Graph *graph;
    Source *sources; // one for each input
    Binding *inputs, *outputs;
    size_t input_count, output_count;
} Leg;

// The body ends with the last stage that writes the cache. The rest, the head, only makes logits.
typedef struct {
    Leg *legs;
    size_t leg_count, body_count;
    const Binding *logits; // NULL if it ends without
    size_t window;         // tokens in every run, padding included; 0 if any number will do
    size_t mask_slots;     // if the attention mask has a fixed length
    enum { GIVES_EVERY_ROW, GIVES_LAST_ROW, GIVES_NO_ROW } gives;
    enum { HEAD_TAKES_ANY, HEAD_TAKES_ONE, HEAD_TAKES_ALL } head_rows;
    bool has_run;
    Arena arena;
} Route;

// `graphs` has one for each stage of the config. The cache gains the tensors that they declare.
// The route is the caller's to free after a failure too.
bool route_connect(Route *route, const Config *config, Graph *const *graphs, bool for_prompt,
                   Cache *cache, Error *error);
void route_free(Route *route);
