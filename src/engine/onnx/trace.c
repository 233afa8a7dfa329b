#include "engine/onnx/trace.h"

#include <stdio.h>

#include "engine/onnx/elements.h"

static bool is_finite(const Binding *output) {
    return elements_are_finite(output->data, output->port.type, port_size(&output->port));
}

// The output to blame: of the cache's, that of the lowest layer, or else any other.
static const Binding *find_culprit(const Leg *leg) {
    const Source *lowest = NULL;
    for (const Source *source = leg->sources; source < leg->sources + leg->input_count; source++)
        if (source->kind == SOURCE_CACHE && (!lowest || source->layer < lowest->layer) &&
            !is_finite(source->present))
            lowest = source;
    if (lowest) return lowest->present;
    for (size_t i = 0; i < leg->output_count; i++)
        if (!is_finite(&leg->outputs[i])) return &leg->outputs[i];
    return NULL;
}

void trace_route(const Route *route, size_t leg_count, char *culprit, size_t size) {
    for (const Leg *leg = route->legs; leg < route->legs + leg_count; leg++) {
        const Binding *output = find_culprit(leg);
        if (!output) continue;
        snprintf(culprit, size, "%s of %s", output->port.name, leg->stage->file);
        return;
    }
}
