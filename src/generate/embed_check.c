// An embedding model proves itself by finding each sentence's paraphrase among other sentences.
// The two share hardly a word, so that the table of embeddings alone is not enough.
#include "generate/embed.h"

// docs/embeddings.md has the measurements behind this.
#define MOST_CONFUSION 0.025

static const char *const pairs[][2] = {
    {"The physician examined the sick child.", "A doctor checked an ill kid."},
    {"A storm is bringing heavy rain.", "The forecast warns of wet weather."},
    {"The stock market fell sharply.", "Investors lost money as shares dropped."},
    {"A puppy is barking outside.", "The dog makes noise in the yard."},
    {"She is cooking dinner.", "The chef prepares an evening meal."},
    {"My laptop will not start.", "The computer fails to boot."},
    {"The team won the match.", "Our players were victorious in a game."},
    {"The flight was delayed.", "Our plane took off late."},
    {"He plays the violin.", "A musician performs on an instrument."},
    {"The judge sent him to prison.", "A court jailed that criminal."},
    {"The students passed their exam.", "Pupils did well on a school test."},
    {"The farmer harvests his wheat.", "Crops are gathered from a field."},
};

enum { TEXTS = 2 * COUNT_OF(pairs), FEWEST_TOKENS = 16 };

static double cosine(const float *vectors, size_t width, size_t i, size_t j) {
    const float *a = vectors + i * width, *b = vectors + j * width;
    return vector_dot(a, b, width) / sqrt(vector_dot(a, a, width) * vector_dot(b, b, width));
}

// How often an unrelated sentence is as near as the paraphrase. Chance gives one half. Models
// differ widely in the range of their cosines, so only the order counts.
static double confusion_of(const float *vectors, size_t width) {
    size_t confused = 0;
    for (size_t i = 0; i < TEXTS; i++) {
        double own = cosine(vectors, width, i, i ^ 1);
        for (size_t j = 0; j < TEXTS; j++)
            confused += j / 2 != i / 2 && cosine(vectors, width, i, j) >= own;
    }
    return (double)confused / (TEXTS * (TEXTS - 2));
}

// The last text has been embedded a second time, alone.
static bool judge(Runtime *runtime, const float *vectors, size_t tokens, Buffer *report,
                  Error *error) {
    size_t width = runtime->engine->limits.vector_width;
    double confusion = confusion_of(vectors, width);
    const char *last = (const char *)(vectors + (TEXTS - 1) * width);
    bool is_steady = memcmp(last, last + width * sizeof(float), width * sizeof(float)) == 0;
    buffer_printf(report, "{\"confusion\":%.6g,\"tokens\":%zu}", confusion, tokens);
    if (is_steady && confusion <= MOST_CONFUSION) return true;
    runtime->fault = FAULT_SELF_CHECK;
    return FAIL(error, ERROR_FAULT, "it failed the self-check: %s (confusion %.3f)",
                is_steady ? "it cannot tell a paraphrase from an unrelated sentence"
                          : "a text's vector depends on its batch",
                confusion);
}

bool embed_check(Runtime *runtime, Buffer *report, Error *error) {
    if (runtime->engine->limits.context_length < FEWEST_TOKENS) return true;
    Tokens texts[TEXTS] = {0};
    Buffer values = {0};
    size_t tokens = 0;
    bool ok = runtime_enter(runtime, (Progress){.phase = PHASE_CHECK}, error);
    for (size_t i = 0; ok && i < TEXTS; i++) {
        ok = embed_encode(runtime, slice_of(pairs[i / 2][i % 2]), &texts[i], error);
        embed_truncate(runtime, &texts[i]);
        tokens += texts[i].count;
        if (ok && !texts[i].count) {
            runtime->fault = FAULT_SELF_CHECK;
            ok = FAIL(error, ERROR_FAULT, "it failed the self-check: it has no tokens for English");
        }
    }
    ok = ok && embed_texts(runtime, texts, TEXTS, &values, error) &&
         embed_texts(runtime, &texts[TEXTS - 1], 1, &values, error) &&
         judge(runtime, (const float *)values.data, tokens, report, error);
    for (size_t i = 0; i < TEXTS; i++) tokens_free(&texts[i]);
    buffer_free(&values);
    return ok;
}
