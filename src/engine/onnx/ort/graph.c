#include "engine/onnx/ort/graph.h"

#include <stdio.h>
#include <stdlib.h>

// Device memory that stands in for a binding which the device cannot reach.
typedef struct Copy {
    void *data;
    size_t capacity;
    size_t size; // 0 if the last run did not need it
} Copy;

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
    graph->copies = ARENA_NEW(&graph->arena, Copy, ports + 1);
    return (graph->names && graph->values && graph->copies) || FAIL_MEMORY(error);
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

// The stages of a pipeline share a cache, which one of them has allocated.
static bool is_reachable(const Graph *graph, const void *data) {
    if (!graph->memory.device) return true;
    for (const Graph *owner = *graph->all; owner; owner = owner->next)
        if (memory_holds(&owner->memory, data)) return true;
    return false;
}

static bool make_room(Memory *memory, Copy *copy, size_t size, Error *error) {
    if (size <= copy->capacity) return true;
    // A mask grows with every token.
    size_t capacity = MAX(size, 2 * copy->capacity);
    memory_release(memory, copy->data);
    copy->data = memory_allocate(memory, capacity, error);
    copy->capacity = copy->data ? capacity : 0;
    return copy->data;
}

// Wraps the caller's memory, and copies it only if the device cannot reach it.
static bool wrap(Graph *graph, size_t slot, const Binding *binding, Error *error) {
    const Port *port = &binding->port;
    size_t bytes;
    if (!size_in_bytes(port, &bytes))
        return FAIL(error, ERROR_UNSUPPORTED,
                    "the graph's %s has a type or shape that Belay cannot feed", port->name);
    Copy *copy = &graph->copies[slot];
    copy->size = is_reachable(graph, binding->data) ? 0 : bytes;
    if (!make_room(&graph->memory, copy, copy->size, error)) return false;
    if (copy->size && slot < graph->signature.input_count) memcpy(copy->data, binding->data, bytes);
    return ORT_CALL(graph->ort, error, CreateTensorWithDataAsOrtValue, graph->ort->cpu_memory,
                    copy->size ? copy->data : binding->data, bytes, port->shape, port->rank,
                    (int)port->type, &graph->values[slot]);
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
    for (size_t i = 0; i < output_count; i++) {
        const Copy *copy = &graph->copies[first_output + i];
        if (outputs[i].data && copy->size) memcpy(outputs[i].data, copy->data, copy->size);
        if (!outputs[i].data && !collect(graph->ort, results[i], &outputs[i], error)) return false;
    }
    return true;
}

bool graph_rewind(Graph *graph, size_t length, Error *error) {
    char number[24];
    snprintf(number, sizeof number, "%zu", length);
    const char *key = "kvcache_rewind", *value = number;
    return ORT_CALL(graph->ort, error, SetEpDynamicOptions, graph->session, &key, &value, 1);
}

void *graph_allocate(Graph *graph, size_t bytes, Error *error) {
    return memory_allocate(&graph->memory, bytes, error);
}

void graph_release(Graph *graph, void *memory) {
    memory_release(&graph->memory, memory);
}

void graph_free(Graph *graph) {
    const OrtFunctions *api = &graph->ort->api;
    release_values(graph);
    memory_close(&graph->memory);
    if (graph->run_options) api->ReleaseRunOptions(graph->run_options);
    if (graph->session) api->ReleaseSession(graph->session);
    arena_free(&graph->arena);
    free(graph);
}
