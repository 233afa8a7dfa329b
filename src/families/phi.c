// Phi-3, Phi-3.5 and Phi-4-mini: fused projections, and a window on every layer.
#include "families/decoder.h"

// clang-format off
static const SettingRow phi_settings[] = {
    {REAL(epsilon),    "attention.layer_norm_rms_epsilon", "rms_norm_eps",   1e-5, 0, 1e3},
    {COUNT(window),    "attention.sliding_window",         "sliding_window", 0,    0, 1 << 30},
    {FLAG(has_window), NULL,                               NULL,             1,    0, 1},
    {0},
};

static const TensorRow fused_tensors[] = {
    {IN_LAYER(MATRIX, query), "attn_qkv", "self_attn.qkv_proj", AXIS_WIDTH, AXIS_QKV},
    {IN_LAYER(MATRIX, gate),  "ffn_up",   "mlp.gate_up_proj",   AXIS_WIDTH, AXIS_GATE_UP},
    {0},
};
// clang-format on

static void split_fused(const Settings *s, Layer *layer) {
    size_t queries = s->heads * s->head_size, keys = s->kv_heads * s->head_size;
    Matrix qkv = layer->query, gate_up = layer->gate;
    layer->query = matrix_rows(&qkv, 0, queries);
    layer->key = matrix_rows(&qkv, queries, keys);
    layer->value = matrix_rows(&qkv, queries + keys, keys);
    layer->gate = matrix_rows(&gate_up, 0, s->ffn_width);
    layer->up = matrix_rows(&gate_up, s->ffn_width, s->ffn_width);
}

const Family phi3_family = {
    .gguf_name = "phi3",
    .hf_name = "phi3",
    .settings = {decoder_settings, phi_settings},
    .tensors = {decoder_tensors, fused_tensors},
    .arrange = split_fused,
    .forward = decoder_forward,
};
