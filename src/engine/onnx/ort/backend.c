#include "engine/onnx/backend.h"

#include <stdlib.h>

#include "engine/onnx/ort/graph.h"
#include "os/cpu.h"
#include "os/environment.h"
#include "os/path.h"

struct Backend {
    Arena arena;
    Ort ort;
    const char *folder, *driver;
    const LoadOptions *options;
    Graph *graphs;
};

static bool start(Backend *backend, Error *error) {
    const char *path;
    if (!environment_get(&backend->arena, "BELAY_ORT_LIBRARY", &path, error)) return false;
    if (!path)
        return FAIL(error, ERROR_UNSUPPORTED, "ONNX Runtime is missing; set BELAY_ORT_LIBRARY");
    if (!ort_open(&backend->ort, &backend->arena, path, error)) return false;
    backend->driver = path_format(&backend->arena, error, "ONNX Runtime %s", backend->ort.version);
    return backend->driver;
}

Backend *backend_open(const char *folder, const LoadOptions *options, Error *error) {
    Backend *backend = calloc(1, sizeof *backend);
    if (!backend) return error_out_of_memory(error), NULL;
    backend->folder = folder;
    backend->options = options;
    if (start(backend, error)) return backend;
    backend_close(backend);
    return NULL;
}

void backend_close(Backend *backend) {
    if (!backend) return;
    for (Graph *graph = backend->graphs, *next; graph; graph = next) {
        next = graph->next;
        graph_free(graph);
    }
    ort_close(&backend->ort);
    arena_free(&backend->arena);
    free(backend);
}

Graph *graph_open(Backend *backend, const GraphSettings *settings, Error *error) {
    Graph *graph = calloc(1, sizeof *graph);
    if (!graph) return error_out_of_memory(error), NULL;
    const Ort *ort = graph->ort = &backend->ort;
    OrtSessionOptions *options = NULL;
    unsigned threads = backend->options->threads ? backend->options->threads : cpu_core_count();
    const char *path = path_format(&graph->arena, error, "%s/%s", backend->folder, settings->file);
    bool ok =
        path && ORT_CALL(ort, error, CreateSessionOptions, &options) &&
        ORT_CALL(ort, error, SetIntraOpNumThreads, options, (int)threads) &&
        ORT_CALL(ort, error, AddSessionConfigEntry, options, "session.force_spinning_stop", "1") &&
        ORT_CALL(ort, error, CreateSession, ort->env, path, options, &graph->session) &&
        graph_prepare(graph, error);
    if (options) ort->api.ReleaseSessionOptions(options);
    if (!ok) return graph_free(graph), NULL;
    graph->next = backend->graphs;
    backend->graphs = graph;
    return graph;
}

const char *backend_device(const Backend *backend) {
    (void)backend;
    return "CPU";
}

const char *backend_driver(const Backend *backend) {
    return backend->driver;
}
