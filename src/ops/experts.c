// A mixture of experts. Each of a row's choices becomes a slot, and slots are grouped by expert, so
// that an expert's weights are read once for all its rows.
#include "ops/product.h"

typedef struct {
    uint32_t expert, slot;
    float weight;
} Choice;

typedef struct {
    const Kernels *kernels;
    const Experts *experts;
    Rows out, scores, results;
    bool accumulate;
    Choice *choices;   // [row][rank]
    uint32_t *sources; // the row in each slot
    uint32_t *starts;  // each expert's first slot, and then the number of slots
} Job;

// The best come first, and of equals the lowest-numbered.
static void choose_best(const float *scores, size_t count, Choice *best, size_t wanted) {
    for (size_t expert = 0; expert < count; expert++) {
        size_t at = MIN(expert, wanted);
        for (; at && scores[expert] > scores[best[at - 1].expert]; at--)
            if (at < wanted) best[at] = best[at - 1];
        if (at < wanted) best[at].expert = (uint32_t)expert;
    }
}

static void route_row(void *context, size_t row) {
    const Job *job = context;
    const Experts *experts = job->experts;
    float *scores = row_at(job->scores, row), total = 0;
    Choice *best = job->choices + row * experts->active;
    choose_best(scores, experts->count, best, experts->active);
    // A bad score must reach the guard even if its expert is not chosen.
    RowSummary summary = job->kernels->summarize(scores, experts->count);
    job->kernels->exponentiate(scores, scores, experts->count, summary.finite ? summary.max : NAN,
                               1);
    for (size_t i = 0; i < (experts->normalize ? experts->active : experts->count); i++)
        total += scores[experts->normalize ? best[i].expert : i];
    for (size_t i = 0; i < experts->active; i++) {
        best[i].weight = scores[best[i].expert] / total;
        if (experts->scales) best[i].weight *= experts->scales[best[i].expert];
    }
}

static void assign_slots(const Job *job, size_t slots) {
    size_t count = job->experts->count;
    memset(job->starts, 0, (count + 1) * sizeof *job->starts);
    for (size_t i = 0; i < slots; i++) job->starts[job->choices[i].expert]++;
    for (size_t expert = 1; expert <= count; expert++)
        job->starts[expert] += job->starts[expert - 1];
    for (size_t i = slots; i--;) {
        Choice *choice = &job->choices[i];
        choice->slot = --job->starts[choice->expert];
        job->sources[choice->slot] = (uint32_t)(i / job->experts->active);
    }
}

// Runs `product` with a part for each expert that has slots.
static void multiply(Step *step, const Job *job, Product product, const Matrix *matrices,
                     const Matrix *gates, Rows out) {
    product.parts = step_alloc(step, job->experts->count * sizeof *product.parts);
    for (size_t i = 0; step_is_live(step) && i < job->experts->count; i++)
        if (job->starts[i + 1] > job->starts[i])
            product.parts[product.part_count++] = (ProductPart){
                .matrix = &matrices[i],
                .gate = gates ? &gates[i] : NULL,
                .first = job->starts[i],
                .count = job->starts[i + 1] - job->starts[i],
                .out = out,
            };
    product_run(step, &product);
}

// In the order of rank, which the rest of the batch cannot change.
static void sum_row(void *context, size_t row) {
    const Job *job = context;
    float *restrict out = row_at(job->out, row);
    if (!job->accumulate) memset(out, 0, job->out.width * sizeof *out);
    for (size_t i = 0; i < job->experts->active; i++) {
        Choice choice = job->choices[row * job->experts->active + i];
        const float *restrict result = row_at(job->results, choice.slot);
        for (size_t k = 0; k < job->out.width; k++) out[k] += result[k] * choice.weight;
    }
}

void op_experts(Step *step, Rows out, Rows x, Rows scores, const Experts *experts,
                Activation activation, bool accumulate) {
    size_t mark = step->scratch_used, slots = step->rows * experts->active;
    Job job = {step->kernels, experts, out, scores, .accumulate = accumulate};
    job.choices = step_alloc(step, slots * sizeof *job.choices);
    job.sources = step_alloc(step, slots * sizeof *job.sources);
    job.starts = step_alloc(step, (experts->count + 1) * sizeof *job.starts);
    step_each_row(step, route_row, &job);
    if (step_is_live(step)) assign_slots(&job, slots);

    Rows hidden = step_some_rows(step, slots, experts->ups[0].rows);
    Product in = {.x = x, .inputs = slots, .sources = job.sources, .activation = activation};
    multiply(step, &job, in, experts->ups, experts->gates, hidden);
    job.results = step_some_rows(step, slots, out.width);
    multiply(step, &job, (Product){.x = hidden, .inputs = slots}, experts->downs, NULL,
             job.results);
    step_each_row(step, sum_row, &job);
    step->scratch_used = mark;
    step_trace(step, "experts", out);
}
