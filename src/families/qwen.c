// Qwen2 and 2.5 add biases to Q, K and V. Qwen3 drops them, and normalizes each Q and K head.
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

static const TensorRow qwen3_tensors[] = {
    {IN_LAYER(VECTOR, query_norm), "attn_q_norm", "self_attn.q_norm", AXIS_HEAD, AXIS_NONE},
    {IN_LAYER(VECTOR, key_norm),   "attn_k_norm", "self_attn.k_norm", AXIS_HEAD, AXIS_NONE},
    {0},
};
// clang-format on

const Family qwen2_family = {
    .gguf_name = "qwen2",
    .hf_name = "qwen2",
    .settings = {decoder_settings, qwen_settings},
    .tensors = {decoder_tensors, unfused_tensors},
    .forward = decoder_forward,
};

const Family qwen3_family = {
    .gguf_name = "qwen3",
    .hf_name = "qwen3",
    .settings = {decoder_settings, qwen_settings, qwen3_settings},
    .tensors = {decoder_tensors, unfused_tensors, qwen3_tensors},
    .forward = decoder_forward,
};
