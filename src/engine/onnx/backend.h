// ONNX Runtime with one folder's providers: all that the engine knows of either.
// A failure of the runtime or a driver is ERROR_FAULT. What is missing or can never work on this
// machine is ERROR_UNSUPPORTED, with the remedy.
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "protocol/load.h"

typedef struct Backend Backend;
typedef struct Graph Graph; // one loaded .onnx file

// ONNX's own numbers. A graph may declare others.
typedef enum {
    ELEMENT_F32 = 1,
    ELEMENT_U8 = 2,
    ELEMENT_I8 = 3,
    ELEMENT_U16 = 4,
    ELEMENT_I16 = 5,
    ELEMENT_I32 = 6,
    ELEMENT_I64 = 7,
    ELEMENT_BOOL = 9,
    ELEMENT_F16 = 10,
    ELEMENT_BF16 = 16,
} ElementType;

// 0 for a type that is not listed above.
size_t element_bytes(ElementType type);

enum { MOST_AXES = 6, AXIS_DYNAMIC = -1 };

// A graph's input or output, as the graph declares it, or with its sizes for one run.
typedef struct {
    const char *name;
    ElementType type;
    size_t rank;
    int64_t shape[MOST_AXES];
} Port;

typedef struct {
    const Port *inputs, *outputs;
    size_t input_count, output_count;
} Signature;

// One buffer may be bound both as an input and as an output.
typedef struct {
    Port port;
    // An output with NULL here is sized by the run, which fills in `port.shape` and `data`. Its
    // memory then lasts until the graph's next run.
    void *data;
} Binding;

// `options` must outlive the backend. The runtime is loaded with the first graph.
Backend *backend_open(const char *folder, const LoadOptions *options, Error *error);
// Frees its graphs and memory too.
void backend_close(Backend *backend);

typedef struct {
    const char *file;              // within the folder
    const json_t *session_options; // as genai_config.json gives them, or NULL
    const json_t *run_options;     // likewise
    bool shares_weights;           // with another stage of a pipeline
} GraphSettings;

// Sets up the provider that the options name, and audits where the graph's nodes have landed.
Graph *graph_open(Backend *backend, const GraphSettings *settings, Error *error);
const Signature *graph_signature(const Graph *graph);
bool graph_run(Graph *graph, const Binding *inputs, size_t input_count, Binding *outputs,
               size_t output_count, Error *error);
// For a graph that keeps its own cache: drops all but the first `length` positions.
bool graph_rewind(Graph *graph, size_t length, Error *error);

// Zeroed memory for a KV cache, which the graph's device can reach. On the CPU, pages that are
// never touched cost nothing.
void *graph_allocate(Graph *graph, size_t bytes, Error *error);
void graph_release(Graph *graph, void *memory);

// Where the graphs that are open really run, in the words of Engine's fields.
const char *backend_device(const Backend *backend);
const char *backend_driver(const Backend *backend);
