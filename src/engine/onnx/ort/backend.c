#include "engine/onnx/backend.h"

#include <stdlib.h>

#include "engine/onnx/ort/session.h"
#include "os/path.h"
#include "runtimes/search.h"
#include "runtimes/windows_ml.h"

struct Backend {
    Arena arena;
    Ort ort;
    const char *folder, *driver;
    const LoadOptions *options;
    WindowsMl windows_ml;
    Plugin plugins[PROVIDER_COUNT];
    Graph *graphs;
    Devices devices;
};

Backend *backend_open(const char *folder, const LoadOptions *options, Error *error) {
    Backend *backend = calloc(1, sizeof *backend);
    if (!backend) return error_out_of_memory(error), NULL;
    backend->options = options;
    backend->folder = path_real(&backend->arena, folder, error);
    if (backend->folder) return backend;
    backend_close(backend);
    return NULL;
}

void backend_close(Backend *backend) {
    if (!backend) return;
    for (Graph *graph = backend->graphs, *next; graph; graph = next) {
        next = graph->next;
        graph_free(graph);
    }
    for (size_t i = 0; i < PROVIDER_COUNT; i++)
        if (backend->plugins[i].shut_down) backend->plugins[i].shut_down();
    ort_close(&backend->ort);
    windows_ml_close(&backend->windows_ml);
    arena_free(&backend->arena);
    free(backend);
}

static bool find_plugin(Backend *backend, const Provider *provider, Error *error) {
    const char *home = backend->options->home, **path = &backend->plugins[provider->id].path;
    if (!provider->library || *path) return true;
    Arena *arena = &backend->arena;
    if (!search_provider(arena, home, provider, path, error) ||
        (!*path &&
         !windows_ml_find(&backend->windows_ml, arena, home, provider, false, path, error)))
        return false;
    return *path || FAIL(error, ERROR_UNSUPPORTED,
                         "the model needs the %s provider, which is not installed; %s",
                         provider->name, provider->remedy);
}

// This waits for the first graph, because AMD's providers need the build that they came with.
static bool start_runtime(Backend *backend, const Plugin *plugin, Error *error) {
    const char *path;
    if (backend->ort.env) return true;
    if (!search_runtime(&backend->arena, backend->options->home, plugin->path, &path, error))
        return false;
    if (!path)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "ONNX Runtime is not installed; run `belay setup`, or set BELAY_ORT_LIBRARY");
    return ort_open(&backend->ort, path, error);
}

static bool describe_driver(Backend *backend, Error *error) {
    Arena *arena = &backend->arena;
    const char *text = path_format(arena, error, "ONNX Runtime %s", backend->ort.version);
    for (size_t i = 0; text && i < PROVIDER_COUNT; i++) {
        const Plugin *plugin = &backend->plugins[i];
        if (plugin->path)
            text = path_format(arena, error, "%s, %s%s%s", text, providers[i].name,
                               plugin->version ? " " : "", plugin->version ? plugin->version : "");
    }
    backend->driver = text;
    return text;
}

static bool load_graph(Backend *backend, Graph *graph, const GraphSettings *settings,
                       Wishes *wishes, Error *error) {
    const Provider *provider = wishes->provider;
    Attachment attachment = {
        .arena = &backend->arena,
        .ort = &backend->ort,
        .folder = backend->folder,
        .load = backend->options,
        .shares_weights = settings->shares_weights,
        .plugin = &backend->plugins[provider->id],
        .wishes = wishes,
    };
    if (!find_plugin(backend, provider, error) || !start_runtime(backend, attachment.plugin, error))
        return false;
    backend->ort.complaints = 0;
    // A stage that is meant for the CPU, such as a pipeline's first and last, is not audited.
    return session_create(graph, settings, &attachment, error) && graph_prepare(graph, error) &&
           (provider->id == PROVIDER_CPU ||
            audit_session(&backend->ort, graph->session, graph->path, provider, attachment.devices,
                          &backend->devices, error)) &&
           describe_driver(backend, error);
}

Graph *graph_open(Backend *backend, const GraphSettings *settings, Error *error) {
    Graph *graph = calloc(1, sizeof *graph);
    if (!graph) return error_out_of_memory(error), NULL;
    graph->ort = &backend->ort;
    graph->all = &backend->graphs;
    Wishes wishes;
    bool ok = wishes_read(&wishes, settings->session_options, settings->run_options, error) &&
              load_graph(backend, graph, settings, &wishes, error);
    wishes_free(&wishes);
    if (!ok) return graph_free(graph), NULL;
    graph->next = backend->graphs;
    backend->graphs = graph;
    return graph;
}

const char *backend_device(const Backend *backend) {
    return devices_name(backend->devices);
}

const char *backend_driver(const Backend *backend) {
    return backend->driver;
}
