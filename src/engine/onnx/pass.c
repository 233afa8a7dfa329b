#include "engine/onnx/pass.h"

#include "engine/onnx/elements.h"

// Some of a pass's rows.
typedef struct {
    size_t first, count;
} Span;

static size_t end_of(const Pass *pass) {
    return pass->start + pass->width;
}

static size_t length_of(const Source *source, const Pass *pass) {
    switch (source->role) {
    case ROLE_IDS:
    case ROLE_POSITIONS: return pass->width;
    case ROLE_MASK:
        return source->port->shape[1] > 0 ? (size_t)source->port->shape[1]
                                          : MAX(end_of(pass), pass->least_total);
    default: return 1;
    }
}

// Padding repeats the last token and counts as text, since no real row attends to what follows it.
static size_t number_at(Role role, size_t index, const Pass *pass, const Cache *cache) {
    switch (role) {
    case ROLE_IDS: return (size_t)pass->tokens[MIN(index, pass->count - 1)];
    case ROLE_POSITIONS: return pass->start + index;
    case ROLE_MASK: return index < end_of(pass);
    case ROLE_LAST_SLOT: return end_of(pass) - 1;
    case ROLE_CAPACITY: return cache->is_shared ? cache->capacity : end_of(pass);
    case ROLE_LENGTH: return end_of(pass);
    default: return 0;
    }
}

static bool bind_numbers(Source *source, const Pass *pass, const Cache *cache, Binding *input,
                         Error *error) {
    size_t count = length_of(source, pass);
    if (source->role == ROLE_MASK && count < end_of(pass))
        return FAIL(error, ERROR_FAULT, "its %.200s has room for %zu tokens, and not for %zu",
                    source->port->name, count, end_of(pass));
    *input = (Binding){*source->port, buffer_reserve(&source->numbers, count * sizeof(int64_t))};
    if (!input->data) return FAIL_MEMORY(error);
    for (size_t axis = 0; axis < input->port.rank; axis++)
        input->port.shape[axis] = axis + 1 == input->port.rank ? (int64_t)count : 1;
    for (size_t i = 0; i < count; i++) {
        size_t number = number_at(source->role, i, pass, cache);
        if (input->port.type == ELEMENT_I32)
            ((int32_t *)input->data)[i] = (int32_t)number;
        else
            ((int64_t *)input->data)[i] = (int64_t)number;
    }
    return true;
}

// Rows are opaque bytes, since those of an NPU's stages are quantized. Nothing is copied.
static bool bind_output(const Source *source, const Pass *pass, Span span, Binding *input,
                        Error *error) {
    *input = *source->output;
    input->port.name = source->port->name;
    if (span.count == pass->width || !source->comes_from_body) return true;
    Port *port = &input->port;
    if (port->rank != 3 || port->shape[0] != 1 || port->shape[1] != (int64_t)pass->width)
        return port->rank == 3 && port->shape[1] == 1 && span.first + 1 == pass->width
                   ? true // the body has dropped the other rows itself
                   : FAIL(error, ERROR_FAULT, "its %.200s has no row for each of %zu tokens",
                          port->name, pass->width);
    input->data =
        (uint8_t *)input->data + span.first * (size_t)port->shape[2] * element_bytes(port->type);
    port->shape[1] = (int64_t)span.count;
    return true;
}

static void bind_cache(const Source *source, const Pass *pass, const Cache *cache, Binding *input) {
    const char *name = source->present->port.name;
    *input = cache_past(cache, source->tensor);
    *source->present = cache_present(cache, source->tensor, end_of(pass));
    source->present->port.name = name;
}

static bool run_leg(Leg *leg, const Cache *cache, const Pass *pass, Span span, Error *error) {
    if (!leg->output_count) return true;
    for (size_t i = 0; i < leg->output_count; i++) leg->outputs[i].data = NULL;
    bool ok = true;
    for (size_t i = 0; ok && i < leg->input_count; i++) {
        Source *source = &leg->sources[i];
        if (source->kind == SOURCE_CACHE)
            bind_cache(source, pass, cache, &leg->inputs[i]);
        else if (source->kind == SOURCE_NUMBERS)
            ok = bind_numbers(source, pass, cache, &leg->inputs[i], error);
        else
            ok = bind_output(source, pass, span, &leg->inputs[i], error);
    }
    ok = ok && graph_run(leg->graph, leg->inputs, leg->input_count, leg->outputs, leg->output_count,
                         error);
    if (!ok) error_prefix(error, "%s", leg->stage->file);
    return ok;
}

// Attention trusts its lengths: ONNX Runtime 1.24 hangs on one too low and crashes on one too high.
static bool fits(const Route *route, const Cache *cache, const Pass *pass) {
    return pass->count >= 1 && pass->count <= pass->width && pass->outputs <= pass->count &&
           (!route->window || pass->width == route->window) && pass->start == cache->written &&
           MAX(end_of(pass), pass->least_total) <= cache->capacity;
}

bool pass_run_body(Route *route, Cache *cache, const Pass *pass, Error *error) {
    if (!fits(route, cache, pass))
        return FAIL(error, ERROR_FAULT,
                    "%zu tokens, padded to %zu, do not fit at slot %zu of a cache of %zu",
                    pass->count, pass->width, pass->start, cache->capacity);
    bool ok = true;
    for (size_t i = 0; ok && i < route->body_count; i++)
        ok = run_leg(&route->legs[i], cache, pass, (Span){0, pass->width}, error);
    cache_advance(cache, end_of(pass)); // a run that failed may have written too
    return ok;
}

static bool add_rows(Logits *logits, const Binding *output, Span span, Error *error) {
    size_t count = span.count * logits->vocabulary, bytes = count * sizeof(float);
    const void *from = (const uint8_t *)output->data +
                       span.first * logits->vocabulary * element_bytes(output->port.type);
    logits->count += span.count;
    if (output->port.type == ELEMENT_F32 && span.count == logits->wanted) {
        logits->rows = from;
        return true;
    }
    float *to = (float *)buffer_reserve(&logits->copies, bytes);
    if (!to) return FAIL_MEMORY(error);
    elements_widen(to, from, output->port.type, count);
    logits->copies.size += bytes;
    logits->rows = (const float *)logits->copies.data;
    return true;
}

// Runs the head on the rows `fed`, and keeps those `wanted`, which lie among them.
static bool run_head(Route *route, const Cache *cache, const Pass *pass, Span fed, Span wanted,
                     Logits *logits, Error *error) {
    for (size_t i = route->body_count; i < route->leg_count; i++)
        if (!run_leg(&route->legs[i], cache, pass, fed, error)) return false;
    const Port *port = &route->logits->port;
    size_t rows = port_size(port) / logits->vocabulary;
    if (!port->rank || port->shape[port->rank - 1] != (int64_t)logits->vocabulary ||
        (rows != 1 && rows != fed.count))
        return FAIL(error, ERROR_FAULT,
                    "for %zu tokens and a vocabulary of %zu, its %.200s has %zu values", fed.count,
                    logits->vocabulary, port->name, port_size(port));
    size_t first_given = fed.first + fed.count - rows;
    if (wanted.first >= first_given)
        return add_rows(logits, route->logits, (Span){wanted.first - first_given, wanted.count},
                        error);
    route->gives = GIVES_LAST_ROW;
    return true;
}

bool pass_take_logits(Route *route, const Cache *cache, const Pass *pass, Logits *logits,
                      Error *error) {
    Span wanted = {pass->count - pass->outputs, pass->outputs};
    if (!wanted.count) return true;
    if (route->head_rows == HEAD_TAKES_ALL)
        return run_head(route, cache, pass, (Span){0, pass->width}, wanted, logits, error);
    if (route->head_rows == HEAD_TAKES_ANY)
        return run_head(route, cache, pass, wanted, wanted, logits, error);
    for (Span row = {wanted.first, 1}; row.first < pass->count; row.first++)
        if (!run_head(route, cache, pass, row, row, logits, error)) return false;
    return true;
}
