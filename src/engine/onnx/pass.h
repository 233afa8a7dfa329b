// One trip along a route: the tokens of one window or chunk go in, and rows of logits come out.
#pragma once

#include "base/tokens.h"
#include "engine/onnx/route.h"

// The rows that a batch has gathered.
typedef struct {
    size_t vocabulary;
    size_t wanted, count;
    const float *rows; // in `copies`, or in a graph's own output if that has them all
    Buffer copies;
} Logits;

typedef struct {
    const Token *tokens;
    size_t start, count; // the slot of the first token, and how many there are
    size_t width;        // the same with padding
    size_t outputs;      // how many of the last tokens need logits
    size_t least_total;  // the graph is told of a sequence at least this long, the rest masked
} Pass;

// Runs the body, once every length has been checked against the cache.
bool pass_run_body(Route *route, Cache *cache, const Pass *pass, Error *error);
// Runs the head and adds the pass's outputs. If the graph turns out to give its last row alone, and
// others are needed, this adds none and sets the route's `gives`.
bool pass_take_logits(Route *route, const Cache *cache, const Pass *pass, Logits *logits,
                      Error *error);
