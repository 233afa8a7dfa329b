// Each variant against the reference, by what both predict along one passage.
#include <math.h>

#include "cli/validate/exam.h"

#define CHECK "compare"
// The first few positions have too little to go on, and differ most among sound variants.
enum { FIRST_PREFIX = 4, POSITIONS = 64 };

// Nats for each token, of divergence or of loss: what it takes to double the perplexity.
// docs/validate.md has the measurements on either side of it.
#define TOLERANCE 0.69

void collect_logits(Exam *exam, Trial *trial) {
    trial_show(trial, "logits for the comparison");
    size_t end = MIN(FIRST_PREFIX + POSITIONS, MIN(exam->passage.count, exam->context_length));
    if (end <= FIRST_PREFIX) exam_add(exam, CHECK, RESULT_SKIP, "the context is too small");
    for (size_t length = FIRST_PREFIX; length < end; length++) {
        Request request = request_new(OPERATION_LOGITS, INPUT_TOKENS);
        bool ok = trial_run_tokens(trial, &request, &exam->passage, length);
        Slice row = buffer_slice(&trial->outcome.values);
        buffer_append_slice(&exam->logits, row);
        if (!ok || (exam->logits.failed && !trial_fail_memory(trial))) {
            exam_add_failure(exam, CHECK, &trial->outcome, "");
            exam->positions = 0;
            return;
        }
        exam->vocabulary = row.size / sizeof(float);
        exam->positions++;
    }
}

typedef struct {
    const float *logits;
    size_t top;
    double log_total;
} Distribution;

static Distribution distribution_of(const float *logits, size_t count) {
    size_t top = 0;
    for (size_t i = 1; i < count; i++)
        if (logits[i] > logits[top]) top = i;
    double total = 0;
    for (size_t i = 0; i < count; i++) total += exp((double)logits[i] - logits[top]);
    return (Distribution){logits, top, logits[top] + log(total)};
}

static double logprob(const Distribution *distribution, size_t token) {
    return distribution->logits[token] - distribution->log_total;
}

static Distribution distribution_at(const Exam *exam, size_t position) {
    return distribution_of((const float *)exam->logits.data + position * exam->vocabulary,
                           exam->vocabulary);
}

double divergence_of(const float *logits, const float *reference, size_t count) {
    Distribution p = distribution_of(reference, count), q = distribution_of(logits, count);
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += exp(logprob(&p, i)) * (logprob(&p, i) - logprob(&q, i));
    return sum;
}

// Means over the positions.
typedef struct {
    size_t positions;
    double divergence, agreement;
    double loss;     // the variant's, in predicting the passage
    double loss_gap; // how much worse that is than the reference's
} Comparison;

static Comparison measure(const Exam *exam, const Exam *reference) {
    size_t count = MIN(exam->positions, reference->positions);
    Comparison sum = {0};
    for (size_t at = 0; at < count; at++) {
        Distribution p = distribution_at(reference, at), q = distribution_at(exam, at);
        sum.divergence += divergence_of(q.logits, p.logits, exam->vocabulary);
        sum.agreement += p.top == q.top;
        size_t next = (size_t)exam->passage.ids[FIRST_PREFIX + at];
        if (next >= exam->vocabulary) continue;
        sum.loss -= logprob(&q, next);
        sum.loss_gap += logprob(&p, next) - logprob(&q, next);
    }
    double n = (double)count;
    return (Comparison){count, MAX(sum.divergence / n, 0), sum.agreement / n, sum.loss / n,
                        sum.loss_gap / n};
}

static bool have_one_shape(const Shape *a, const Shape *b) {
    return a->layers == b->layers && a->width == b->width &&
           (a->ffn_width == b->ffn_width || !a->ffn_width || !b->ffn_width);
}

// By far, which a model that knows only its chat template may not do on plain text.
static bool beats_chance(const Exam *exam, double loss) {
    return loss < log((double)exam->vocabulary) / 2;
}

// Two sound models of one shape may disagree, but then both predict the passage about as well.
static Result judge(const Exam *exam, const Exam *reference, const Comparison *found,
                    const char **remark) {
    *remark = "";
    if (!have_one_shape(&exam->shape, &reference->shape)) {
        *remark = "; they are different models, so no limit applies";
    } else if (found->divergence <= TOLERANCE) {
        return RESULT_PASS;
    } else if (exam->passed_self_check && reference->passed_self_check &&
               fabs(found->loss_gap) <= TOLERANCE) {
        *remark = "; they seem to be different models, and equally good";
    } else if (exam->passed_self_check && reference->passed_self_check &&
               !beats_chance(exam, MIN(found->loss, found->loss - found->loss_gap))) {
        *remark = "; both are lost outside their template, so no limit applies";
    } else {
        *remark = "; too far apart for one model";
        return RESULT_FAIL;
    }
    return RESULT_PASS;
}

static bool are_same_tokens(const Tokens *a, const Tokens *b) {
    return a->count == b->count && memcmp(a->ids, b->ids, a->count * sizeof *a->ids) == 0;
}

static void compare(Exam *exam, const Exam *reference) {
    unsigned other = reference->variant;
    if (exam == reference) {
        exam_add(exam, CHECK, RESULT_SKIP, "this is the reference");
    } else if (exam->vocabulary != reference->vocabulary) {
        exam_add(exam, CHECK, RESULT_SKIP, "its vocabulary has %zu tokens, and variant %u's %zu",
                 exam->vocabulary, other, reference->vocabulary);
    } else if (!are_same_tokens(&exam->passage, &reference->passage)) {
        exam_add(exam, CHECK, RESULT_SKIP, "its tokenizer differs from variant %u's", other);
    } else {
        Comparison found = measure(exam, reference);
        const char *remark;
        Result result = judge(exam, reference, &found, &remark);
        exam_add(exam, CHECK, result,
                 "against variant %u: KL divergence %.4f, top-1 agreement %.0f%%%s", other,
                 found.divergence, 100 * found.agreement, remark);
        exam_note(exam,
                  json_pack("{sI s{sf sf sf sI}}", "reference", (json_int_t)other, "measurements",
                            "kl_divergence", found.divergence, "top1_agreement", found.agreement,
                            "loss_gap", found.loss_gap, "positions", (json_int_t)found.positions));
    }
}

// When two copies of a model are too far apart, the one that predicts far worse is to blame. That
// tells nothing unless the other predicts far better than chance, as an untrained model cannot.
static bool outdoes(const Exam *exam, const Exam *other) {
    if (exam->vocabulary != other->vocabulary || !are_same_tokens(&exam->passage, &other->passage))
        return false;
    Comparison found = measure(exam, other);
    const char *remark;
    return judge(exam, other, &found, &remark) == RESULT_FAIL && found.loss_gap < -TOLERANCE &&
           beats_chance(exam, found.loss);
}

// The last variant that is sound.
static const Exam *choose_reference(const Exam *exams, size_t count) {
    const Exam *reference = NULL;
    for (const Exam *exam = exams; exam < exams + count; exam++)
        if (!exam->failed && exam->positions && !(reference && outdoes(reference, exam)))
            reference = exam;
    return reference;
}

void compare_exams(Exam *exams, size_t count) {
    const Exam *reference = choose_reference(exams, count);
    for (size_t i = 0; i < count; i++) {
        if (!exams[i].positions) continue;
        if (reference)
            compare(&exams[i], reference);
        else
            exam_add(&exams[i], CHECK, RESULT_SKIP, "no variant is sound enough to be a reference");
    }
}
