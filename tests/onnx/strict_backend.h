// Takes the place of engine/onnx/backend.h's implementation, with devices that we cannot run. Each
// asserts the rules that its maker's source or manual gives. A row of logits is a hash of the
// tokens that the device finds in its cache, so any slot that is wrong shows.
#pragma once

#include <stdlib.h>

#include "base/hash.h"
#include "engine/onnx/elements.h"
#include "format/json.h"
#include "harness.h"

enum { VOCABULARY = 50, SLOTS = 600, WINDOW = 16, LONGEST_RUN = 24, LONGEST_PROMPT = 100 };

typedef enum { RYZEN, OPENVINO_CPU, OPENVINO_NPU, QNN_CONTEXT, QNN_ITERATOR } Device;

struct Graph {
    Device device;
    Port inputs[4], outputs[2];
    Signature signature;
    float history[SLOTS]; // of OpenVINO
    size_t history_count;
    bool has_lost_state;
    float logits[WINDOW * VOCABULARY];
};

struct Backend {
    Graph graphs[2];
    size_t count;
};

static size_t runs_until_failure, tokens_fed;

static void logits_after(const float *tokens, size_t count, float *row) {
    uint64_t hash = hash_bytes(0, tokens, count * sizeof *tokens) % 1000003;
    for (size_t id = 0; id < VOCABULARY; id++) row[id] = (float)(hash + id);
}

size_t element_bytes(ElementType type) {
    return type == ELEMENT_I64 ? 8 : 4;
}

Backend *backend_open(const char *folder, const LoadOptions *options, Error *error) {
    (void)folder, (void)options, (void)error;
    return calloc(1, sizeof(Backend));
}

void backend_close(Backend *backend) {
    free(backend);
}

const char *backend_device(const Backend *backend) {
    return backend ? "NPU" : NULL;
}

const char *backend_driver(const Backend *backend) {
    return backend ? "strict" : NULL;
}

Graph *graph_open(Backend *backend, const GraphSettings *settings, Error *error) {
    (void)error;
    Graph *graph = &backend->graphs[backend->count++];
    Device device = (Device)json_integer_value(json_member(settings->session_options, "device"));
    int64_t rows = device == QNN_CONTEXT ? WINDOW : device == QNN_ITERATOR ? 1 : AXIS_DYNAMIC;
    *graph = (Graph){
        .device = device,
        .inputs = {{"input_ids", ELEMENT_I64, 2, {1, rows}},
                   {"attention_mask", ELEMENT_I64, 2, {1, AXIS_DYNAMIC}},
                   {"position_ids", ELEMENT_I64, 2, {1, rows}},
                   {"past_key_values.0.key", ELEMENT_F32, 4, {1, 2, AXIS_DYNAMIC, 1}}},
        .outputs = {{"logits", ELEMENT_F32, 3, {1, AXIS_DYNAMIC, VOCABULARY}},
                    {"present.0.key", ELEMENT_F32, 4, {1, 2, AXIS_DYNAMIC, 1}}},
        .signature = {graph->inputs, graph->outputs, 4, 2},
    };
    if (device >= QNN_CONTEXT) {
        graph->inputs[1] = (Port){"past_sequence_length", ELEMENT_I64, 2, {1, 1}};
        graph->inputs[2] = (Port){"total_sequence_length", ELEMENT_I64, 0, {0}};
    }
    return graph;
}

const Signature *graph_signature(const Graph *graph) {
    return &graph->signature;
}

void *graph_allocate(Graph *graph, size_t bytes, Error *error) {
    (void)graph, (void)error;
    return calloc(1, bytes);
}

void graph_release(Graph *graph, void *memory) {
    (void)graph;
    free(memory);
}

bool graph_rewind(Graph *graph, size_t length, Error *error) {
    (void)error;
    assert_true(length <= graph->history_count);
    graph->history_count = length;
    graph->has_lost_state = graph->device == OPENVINO_NPU && length;
    return true;
}

static size_t number_of(const Binding *input, size_t index) {
    return (size_t)((const int64_t *)input->data)[index];
}

// Returns the slot after the last one written.
static size_t check_lengths(const Graph *graph, const Binding *inputs, size_t rows) {
    if (graph->device >= QNN_CONTEXT) {
        size_t end = number_of(&inputs[1], 0) + 1, capacity = number_of(&inputs[2], 0);
        assert_int_equal(rows, graph->inputs[0].shape[1]);
        assert_int_equal(capacity, inputs[3].port.shape[2]);
        assert_true(rows <= end && end <= capacity && capacity <= SLOTS);
        return end;
    }
    size_t end = port_size(&inputs[1].port);
    assert_true(rows <= end && end <= SLOTS);
    for (size_t i = 0; i < end; i++) assert_int_equal(number_of(&inputs[1], i), 1);
    for (size_t i = 0; i < rows; i++) assert_int_equal(number_of(&inputs[2], i), end - rows + i);
    if (graph->device == RYZEN)
        assert_true(rows <= LONGEST_RUN && inputs[3].port.shape[2] == SLOTS);
    else
        assert_int_equal(end - rows, graph->history_count);
    if (graph->device == OPENVINO_NPU)
        assert_true(rows > 1 ? end <= LONGEST_PROMPT : !graph->has_lost_state);
    return end;
}

bool graph_run(Graph *graph, const Binding *inputs, size_t input_count, Binding *outputs,
               size_t output_count, Error *error) {
    bool is_stateful = graph->device == OPENVINO_CPU || graph->device == OPENVINO_NPU;
    assert_int_equal(input_count, is_stateful ? 3 : 4);
    assert_int_equal(output_count, is_stateful ? 1 : 2);
    if (!is_stateful) assert_ptr_equal(inputs[3].data, outputs[0].data);
    size_t rows = port_size(&inputs[0].port), end = check_lengths(graph, inputs, rows);
    float *cache = is_stateful ? graph->history : inputs[3].data;
    // AMD's kernels keep their own order: here the slots straddle the two heads.
    if (graph->device == RYZEN) cache += SLOTS - 40;
    bool fails = runs_until_failure && !--runs_until_failure;
    for (size_t i = 0; i < rows; i++) cache[end - rows + i] = (float)number_of(&inputs[0], i);
    if (fails) cache[0] = -1;
    if (fails) return FAIL(error, ERROR_FAULT, "the device failed");
    tokens_fed += rows;
    graph->history_count = end;
    graph->has_lost_state = false;

    size_t given = graph->device >= QNN_CONTEXT ? rows : 1;
    for (size_t i = 0; i < given; i++)
        logits_after(cache, end - given + i + 1, graph->logits + i * VOCABULARY);
    outputs[output_count - 1].data = graph->logits;
    outputs[output_count - 1].port.shape[1] = (int64_t)given;
    return true;
}
