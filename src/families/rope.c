// Turns each spelling of each RoPE scaling into frequencies and a magnitude.
#include <stdio.h>

#include "families/loader.h"

#define TWO_PI 6.283185307179586

// 0 stands for a setting that is absent, unless the table gives another fallback.
typedef struct {
    double base, size, share, factor, original_context, magnitude;
    double low_turns, high_turns;                                              // Llama 3
    double beta_fast, beta_slow, truncate, mscale, mscale_all, yarn_magnitude; // YaRN
} RopeSettings;

#define ROPE(field) SETTING_REAL, offsetof(RopeSettings, field)
// clang-format off
static const SettingRow rope_rows[] = {
    {ROPE(base),       "rope.freq_base",              "rope_theta",            1e4, 1.001, 1e15},
    {ROPE(size),       "rope.dimension_count",        NULL,                    0,   2,     4096},
    {ROPE(share),      NULL,                          "partial_rotary_factor", 1,   0,     1},
    {ROPE(factor),     "rope.scaling.factor",         "factor",                0,   0,     1e6},
    {ROPE(magnitude),  "rope.scaling.attn_factor",    "attention_factor",      0,   0,     1e3},
    {ROPE(low_turns),  NULL,                          "low_freq_factor",       1,   1e-3,  1e6},
    {ROPE(high_turns), NULL,                          "high_freq_factor",      4,   1e-3,  1e6},
    {ROPE(beta_fast),  "rope.scaling.yarn_beta_fast", "beta_fast",             32,  1e-3,  1e6},
    {ROPE(beta_slow),  "rope.scaling.yarn_beta_slow", "beta_slow",             1,   1e-3,  1e6},
    {ROPE(truncate),   "rope.scaling.yarn_truncate",  "truncate",              1,   0,     1},
    {ROPE(mscale),     NULL,                          "mscale",                0,   0,     1e3},
    {ROPE(mscale_all), NULL,                          "mscale_all_dim",        0,   0,     1e3},
    {ROPE(yarn_magnitude),   "rope.scaling.yarn_attn_factor", NULL,            0,   0,     1e3},
    {ROPE(original_context), "rope.scaling.original_context_length",
                             "original_max_position_embeddings",               0,   2,     1 << 30},
};
// clang-format on

typedef struct {
    Loader *loader;
    const json_t *section; // of the config
    RopeSettings s;
    bool has_factor; // without a type, that means linear
    size_t pairs;
    float *frequencies;
} RopePlan;

static double clamp(double x, double least, double most) {
    return MIN(MAX(x, least), most);
}

// Moves a frequency from itself (0) to itself over the factor (1).
static void stretch(RopePlan *plan, size_t i, double amount) {
    plan->frequencies[i] = (float)(plan->frequencies[i] * (1 - amount + amount / plan->s.factor));
}

static void apply_llama3(RopePlan *plan) {
    const RopeSettings *s = &plan->s;
    for (size_t i = 0; i < plan->pairs; i++) {
        double turns = s->original_context * plan->frequencies[i] / TWO_PI;
        stretch(plan, i, clamp((s->high_turns - turns) / (s->high_turns - s->low_turns), 0, 1));
    }
}

// The pair that makes this many turns over the original context.
static double pair_with_turns(const RopePlan *plan, double turns) {
    return (double)plan->pairs * log_double(plan->s.original_context / (turns * TWO_PI)) /
           log_double(plan->s.base);
}

static void apply_yarn(RopePlan *plan) {
    RopeSettings *s = &plan->s;
    double low = pair_with_turns(plan, s->beta_fast), high = pair_with_turns(plan, s->beta_slow);
    low = MAX(s->truncate ? floor(low) : low, 0);
    high = MIN(s->truncate ? ceil(high) : high, 2.0 * (double)plan->pairs - 1);
    if (low == high) high += 0.001;
    for (size_t i = 0; i < plan->pairs; i++)
        stretch(plan, i, clamp(((double)i - low) / (high - low), 0, 1));
    double growth = 0.1 * log_double(MAX(s->factor, 1));
    if (s->yarn_magnitude) s->magnitude = s->yarn_magnitude;
    if (!s->magnitude)
        s->magnitude = s->mscale && s->mscale_all
                           ? (1 + growth * s->mscale) / (1 + growth * s->mscale_all)
                           : 1 + growth;
    Network *network = plan->loader->network;
    double stretched = MIN(s->factor * s->original_context, 1 << 30);
    network->longest_context = MAX(network->longest_context, (size_t)stretched);
}

// Reads one divisor for each pair, from a GGUF tensor or a config array, if there is one.
static bool read_divisors(RopePlan *plan, const char *tensor, const char *key, const float **out) {
    Loader *loader = plan->loader;
    const json_t *array = key ? json_member(plan->section, key) : NULL;
    if (!array) return loader_optional_vector(loader, tensor, plan->pairs, out);
    if (json_array_size(array) != plan->pairs)
        return loader_fail(loader, ERROR_DAMAGED, "wrong about a size: %s has %zu values, not %zu",
                           key, json_array_size(array), plan->pairs);
    float *divisors = ARENA_NEW(&loader->network->arena, float, plan->pairs);
    if (!divisors) return FAIL_MEMORY(loader->error);
    for (size_t i = 0; i < plan->pairs; i++)
        divisors[i] = (float)json_number_value(json_array_get(array, i));
    *out = divisors;
    return true;
}

static bool apply_scaling(RopePlan *plan) {
    Loader *loader = plan->loader;
    char key[64];
    snprintf(key, sizeof key, "%s.rope.scaling.type", loader->network->family->gguf_name);
    Slice type = gguf_string(&loader->checkpoint->gguf, key);
    if (!type.data) type = json_slice(json_member(plan->section, "rope_type"));
    if (!type.data) type = json_slice(json_member(plan->section, "type"));
    if (!type.data) type = slice_of(plan->has_factor ? "linear" : "none");
    if (slice_is(type, "linear"))
        for (size_t i = 0; i < plan->pairs; i++) stretch(plan, i, 1);
    else if (slice_is(type, "llama3"))
        apply_llama3(plan);
    else if (slice_is(type, "yarn"))
        apply_yarn(plan);
    // Dynamic scaling starts only beyond the context that the model declares.
    else if (!slice_is(type, "default") && !slice_is(type, "none") && !slice_is(type, "dynamic"))
        return loader_fail(loader, ERROR_UNSUPPORTED, "the RoPE scaling \"%.*s\" is not supported",
                           SLICE_ARGS(type));
    return true;
}

static bool scale_frequencies(RopePlan *plan) {
    const float *divisors = NULL, *near = NULL, *far = NULL;
    if (!read_divisors(plan, "rope_freqs.weight", NULL, &divisors) ||
        !read_divisors(plan, "rope_factors_short.weight", "short_factor", &near) ||
        !read_divisors(plan, "rope_factors_long.weight", "long_factor", &far))
        return false;
    bool long_rope = near && far;
    if (!long_rope && !apply_scaling(plan)) return false;

    Network *network = plan->loader->network;
    RopeSettings *s = &plan->s;
    size_t asked = plan->loader->options->context_length, original = (size_t)s->original_context;
    size_t usual = long_rope ? original : network->longest_context;
    network->context_length = MIN(asked ? asked : usual, network->longest_context);
    if (long_rope) {
        // Keys cached under one set of factors are wrong under the other, so this is chosen once.
        divisors = network->context_length > original ? far : near;
        if (!s->magnitude && s->factor > 1)
            s->magnitude = sqrt(1 + log_double(s->factor) / log_double(s->original_context));
    }
    for (size_t i = 0; i < plan->pairs; i++) {
        if (divisors) plan->frequencies[i] /= divisors[i];
        if (!(fabsf(plan->frequencies[i]) <= 1e3F))
            return loader_fail(plan->loader, ERROR_DAMAGED, "its RoPE factors are not usable");
    }
    return true;
}

bool load_rope(Loader *loader) {
    Network *network = loader->network;
    const json_t *config = loader->checkpoint->config;
    RopePlan plan = {.loader = loader, .section = json_member(config, "rope_scaling")};
    if (!plan.section) plan.section = json_member(config, "rope_parameters");
    for (const SettingRow *row = rope_rows; row < rope_rows + COUNT_OF(rope_rows); row++)
        if (!loader_number(loader, row, plan.section, (double *)((char *)&plan.s + row->offset)))
            return false;

    RopeSettings *s = &plan.s;
    size_t head_size = network->settings.head_size;
    network->longest_context = network->settings.context_length;
    if (!s->original_context) s->original_context = (double)network->longest_context;
    plan.has_factor = s->factor;
    if (!s->factor) s->factor = (double)network->longest_context / s->original_context;
    size_t size = (size_t)(s->size ? s->size : (double)head_size * s->share);
    if (size > head_size || size % 2)
        return loader_fail(loader, ERROR_DAMAGED,
                           "wrong about a size: RoPE cannot rotate %zu values of a head of %zu",
                           size, head_size);
    plan.pairs = size / 2;
    plan.frequencies = ARENA_NEW(&network->arena, float, plan.pairs);
    if (!plan.frequencies) return FAIL_MEMORY(loader->error);
    for (size_t i = 0; i < plan.pairs; i++) {
        float exponent = (float)i / (float)plan.pairs;
        plan.frequencies[i] = 1 / (float)exp_double(log_double(s->base) * exponent);
    }
    if (!scale_frequencies(&plan)) return false;
    network->rope = (Rope){
        .pairs = plan.pairs,
        .frequencies = plan.frequencies,
        .magnitude = s->magnitude ? (float)s->magnitude : 1,
        .adjacent = loader->checkpoint->is_gguf && network->family->gguf_pairs_adjacent,
    };
    return true;
}
