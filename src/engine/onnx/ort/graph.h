// One session of the runtime: its signature, its runs and its memory.
#pragma once

#include "base/arena.h"
#include "engine/onnx/backend.h"
#include "engine/onnx/ort/memory.h"

struct Graph {
    Graph *next, *const *all; // of the backend
    const Ort *ort;
    const char *path;
    OrtSession *session;
    OrtRunOptions *run_options;
    Memory memory;

    Arena arena;
    Signature signature;
    // Of the last run: the inputs', then from `signature.input_count` on the outputs'.
    const char **names;
    OrtValue **values;
    struct Copy *copies;
};

// Readies a graph that has its session.
bool graph_prepare(Graph *graph, Error *error);
void graph_free(Graph *graph);
