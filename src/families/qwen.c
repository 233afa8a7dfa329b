// Qwen2 and 2.5 add biases to Q, K and V. Qwen3 drops them, normalizes each Q and K head, and may
// have experts in place of the FFN.
#include "families/decoder.h"

// clang-format off
static const SettingRow qwen_settings[] = {
    {FLAG(has_window),            NULL, "use_sliding_window", 0,  0, 1},
    {COUNT(window),               NULL, "sliding_window",     0,  0, 1 << 30},
    {COUNT(first_windowed_layer), NULL, "max_window_layers",  28, 0, 4096},
    {0},
};

static const SettingRow qwen3_settings[] = {
    {COUNT(head_size), NULL, "head_dim", 128, 1, 4096},
    {0},
};

static const SettingRow qwen3_moe_settings[] = {
    {COUNT(first_windowed_layer), ALWAYS(0)},
    {FLAG(normalize_experts), NULL, "norm_topk_prob",      0, 0, 1},
    {COUNT(expert_period),    NULL, "decoder_sparse_step", 1, 1, 4096},
    {0},
};
// clang-format on

const Family qwen2_family = {
    .gguf_name = "qwen2",
    .hf_name = "qwen2",
    .settings = {decoder_settings, qwen_settings},
    .tensors = {decoder_tensors},
    .forward = decoder_forward,
};

const Family qwen3_family = {
    .gguf_name = "qwen3",
    .hf_name = "qwen3",
    .settings = {decoder_settings, qwen_settings, qwen3_settings},
    .tensors = {decoder_tensors, head_norm_tensors},
    .forward = decoder_forward,
};

const Family qwen3_moe_family = {
    .gguf_name = "qwen3moe",
    .hf_name = "qwen3_moe",
    .settings = {decoder_settings, expert_settings, qwen_settings, qwen3_moe_settings},
    .tensors = {decoder_tensors, head_norm_tensors, expert_tensors},
    .forward = decoder_forward,
};
