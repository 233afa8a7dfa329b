// Makes a graph's session from its settings and its provider.
#pragma once

#include "engine/onnx/ort/attach.h"
#include "engine/onnx/ort/graph.h"

// Fills in the graph's path, session, run options and memory, and the rest of `attachment`.
bool session_create(Graph *graph, const GraphSettings *settings, Attachment *attachment,
                    Error *error);
