#include "engine/onnx/ort/graph.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct Block {
    struct Block *next;
    void *memory;
    size_t size;
} Block;

size_t element_bytes(ElementType type) {
    switch (type) {
    case ELEMENT_U8:
    case ELEMENT_I8:
    case ELEMENT_BOOL: return 1;
    case ELEMENT_U16:
    case ELEMENT_I16:
    case ELEMENT_F16:
    case ELEMENT_BF16: return 2;
    case ELEMENT_F32:
    case ELEMENT_I32: return 4;
    case ELEMENT_I64: return 8;
    }
    return 0;
}

static bool read_shape(const Ort *ort, const OrtTensorTypeAndShapeInfo *tensor, Port *port,
                       Error *error) {
    int type;
    size_t rank;
    if (!tensor) return FAIL(error, ERROR_UNSUPPORTED, "the graph's %s is no tensor", port->name);
    if (!ORT_CALL(ort, error, GetTensorElementType, tensor, &type) ||
        !ORT_CALL(ort, error, GetDimensionsCount, tensor, &rank))
        return false;
    if (rank > MOST_AXES)
        return FAIL(error, ERROR_UNSUPPORTED, "the graph's %s has %zu axes, and Belay takes %d",
                    port->name, rank, MOST_AXES);
    port->type = (ElementType)type;
    port->rank = rank;
    if (!ORT_CALL(ort, error, GetDimensions, tensor, port->shape, rank)) return false;
    for (size_t i = 0; i < rank; i++) port->shape[i] = MAX(port->shape[i], AXIS_DYNAMIC);
    return true;
}

// The runtime's functions for the inputs, or those for the outputs.
typedef struct {
    OrtStatus *(*count)(const OrtSession *, size_t *);
    OrtStatus *(*name)(const OrtSession *, size_t, OrtAllocator *, char **);
    OrtStatus *(*type)(const OrtSession *, size_t, OrtTypeInfo **);
} Side;

static bool read_port(Graph *graph, Side side, size_t index, Port *port, Error *error) {
    const Ort *ort = graph->ort;
    char *name;
    if (!ort_check(ort, side.name(graph->session, index, ort->allocator, &name), error))
        return false;
    port->name = arena_copy(&graph->arena, slice_of(name));
    if (!ORT_CALL(ort, error, AllocatorFree, ort->allocator, name)) return false;
    if (!port->name) return FAIL_MEMORY(error);
    OrtTypeInfo *type;
    const OrtTensorTypeAndShapeInfo *tensor;
    if (!ort_check(ort, side.type(graph->session, index, &type), error)) return false;
    bool ok = ORT_CALL(ort, error, CastTypeInfoToTensorInfo, type, &tensor) &&
              read_shape(ort, tensor, port, error);
    ort->api.ReleaseTypeInfo(type);
    return ok;
}

static bool read_ports(Graph *graph, Side side, const Port **out, size_t *count, Error *error) {
    if (!ort_check(graph->ort, side.count(graph->session, count), error)) return false;
    Port *ports = ARENA_NEW(&graph->arena, Port, *count + 1);
    if (!ports) return FAIL_MEMORY(error);
    for (size_t i = 0; i < *count; i++)
        if (!read_port(graph, side, i, &ports[i], error)) return false;
    *out = ports;
    return true;
}

bool graph_prepare(Graph *graph, Error *error) {
    const OrtFunctions *api = &graph->ort->api;
    Side in = {api->SessionGetInputCount, api->SessionGetInputName, api->SessionGetInputTypeInfo};
    Side out = {api->SessionGetOutputCount, api->SessionGetOutputName,
                api->SessionGetOutputTypeInfo};
    Signature *signature = &graph->signature;
    if (!read_ports(graph, in, &signature->inputs, &signature->input_count, error) ||
        !read_ports(graph, out, &signature->outputs, &signature->output_count, error))
        return false;
    size_t ports = signature->input_count + signature->output_count;
    graph->names = ARENA_NEW(&graph->arena, const char *, ports + 1);
    graph->values = ARENA_NEW(&graph->arena, OrtValue *, ports + 1);
    return (graph->names && graph->values) || FAIL_MEMORY(error);
}

const Signature *graph_signature(const Graph *graph) {
    return &graph->signature;
}

static void release_values(Graph *graph) {
    size_t ports = graph->signature.input_count + graph->signature.output_count;
    for (size_t i = 0; graph->values && i < ports; i++) {
        if (graph->values[i]) graph->ort->api.ReleaseValue(graph->values[i]);
        graph->values[i] = NULL;
    }
}

static bool size_in_bytes(const Port *port, size_t *bytes) {
    *bytes = element_bytes(port->type);
    bool ok = *bytes && port->rank <= MOST_AXES;
    for (size_t i = 0; ok && i < port->rank; i++)
        ok = port->shape[i] >= 0 && !__builtin_mul_overflow(*bytes, port->shape[i], bytes);
    return ok;
}

// Wraps the caller's memory, and copies nothing.
static bool wrap(Graph *graph, size_t slot, const Binding *binding, Error *error) {
    const Port *port = &binding->port;
    size_t bytes;
    if (!size_in_bytes(port, &bytes))
        return FAIL(error, ERROR_UNSUPPORTED,
                    "the graph's %s has a type or shape that Belay cannot feed", port->name);
    return ORT_CALL(graph->ort, error, CreateTensorWithDataAsOrtValue, graph->ort->cpu_memory,
                    binding->data, bytes, port->shape, port->rank, (int)port->type,
                    &graph->values[slot]);
}

static bool collect(const Ort *ort, OrtValue *value, Binding *output, Error *error) {
    OrtTensorTypeAndShapeInfo *tensor;
    if (!ORT_CALL(ort, error, GetTensorTypeAndShape, value, &tensor)) return false;
    bool ok = read_shape(ort, tensor, &output->port, error);
    ort->api.ReleaseTensorTypeAndShapeInfo(tensor);
    return ok && ORT_CALL(ort, error, GetTensorMutableData, value, &output->data);
}

bool graph_run(Graph *graph, const Binding *inputs, size_t input_count, Binding *outputs,
               size_t output_count, Error *error) {
    size_t first_output = graph->signature.input_count;
    if (input_count > first_output || output_count > graph->signature.output_count)
        return FAIL(error, ERROR_DAMAGED, "the graph has fewer inputs or outputs than are listed");
    release_values(graph);
    for (size_t i = 0; i < input_count; i++) {
        graph->names[i] = inputs[i].port.name;
        if (!wrap(graph, i, &inputs[i], error)) return false;
    }
    for (size_t i = 0; i < output_count; i++) {
        graph->names[first_output + i] = outputs[i].port.name;
        if (outputs[i].data && !wrap(graph, first_output + i, &outputs[i], error)) return false;
    }
    OrtValue **results = graph->values + first_output;
    if (!ORT_CALL(graph->ort, error, Run, graph->session, graph->run_options, graph->names,
                  (const OrtValue *const *)graph->values, input_count, graph->names + first_output,
                  output_count, results))
        return false;
    for (size_t i = 0; i < output_count; i++)
        if (!outputs[i].data && !collect(graph->ort, results[i], &outputs[i], error)) return false;
    return true;
}

bool graph_rewind(Graph *graph, size_t length, Error *error) {
    char number[24];
    snprintf(number, sizeof number, "%zu", length);
    const char *key = "kvcache_rewind", *value = number;
    return ORT_CALL(graph->ort, error, SetEpDynamicOptions, graph->session, &key, &value, 1);
}

void *graph_allocate(Graph *graph, size_t bytes, Error *error) {
    Block *block = calloc(1, sizeof *block);
    bytes = MAX(bytes, 1);
    if (block && !graph->device_allocator)
        block->memory = calloc(1, bytes);
    else if (block &&
             ORT_CALL(graph->ort, error, AllocatorAlloc, graph->device_allocator, bytes,
                      &block->memory) &&
             block->memory)
        memset(block->memory, 0, bytes);
    if (!block || !block->memory) {
        free(block);
        error_out_of_memory(error);
        return NULL;
    }
    block->size = bytes;
    block->next = graph->blocks;
    graph->blocks = block;
    return block->memory;
}

void graph_release(Graph *graph, void *memory) {
    Block **link = &graph->blocks;
    while (*link && (*link)->memory != memory) link = &(*link)->next;
    Block *block = *link;
    if (!block) return;
    *link = block->next;
    Error ignored;
    if (graph->device_allocator)
        ORT_CALL(graph->ort, &ignored, AllocatorFree, graph->device_allocator, memory);
    else
        free(memory);
    free(block);
}

void graph_free(Graph *graph) {
    const OrtFunctions *api = &graph->ort->api;
    release_values(graph);
    while (graph->blocks) graph_release(graph, graph->blocks->memory);
    if (graph->device_allocator) api->ReleaseAllocator(graph->device_allocator);
    if (graph->run_options) api->ReleaseRunOptions(graph->run_options);
    if (graph->session) api->ReleaseSession(graph->session);
    arena_free(&graph->arena);
    free(graph);
}
