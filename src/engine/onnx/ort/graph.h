// One session of the runtime: its signature, its runs and its memory.
#pragma once

#include "engine/onnx/backend.h"
#include "engine/onnx/ort/ort.h"

struct Graph {
    Graph *next;
    const Ort *ort;
    OrtSession *session;
    OrtRunOptions *run_options;
    OrtAllocator *device_allocator; // NULL if the device can reach ordinary memory

    Arena arena;
    Signature signature;
    struct Block *blocks;
    // Of the last run: the inputs', then from `signature.input_count` on the outputs'.
    const char **names;
    OrtValue **values;
};

// Readies a graph that has its session.
bool graph_prepare(Graph *graph, Error *error);
void graph_free(Graph *graph);
