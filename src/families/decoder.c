#include "families/decoder.h"

// clang-format off
const SettingRow decoder_settings[] = {
    {COUNT(layers),         "block_count",             "num_hidden_layers",       REQUIRED, 1, 4096},
    {COUNT(width),          "embedding_length",        "hidden_size",             REQUIRED, 1, 1 << 20},
    {COUNT(ffn_width),      "feed_forward_length",     "intermediate_size",       REQUIRED, 1, 1 << 20},
    {COUNT(heads),          "attention.head_count",    "num_attention_heads",     REQUIRED, 1, 4096},
    {COUNT(context_length), "context_length",          "max_position_embeddings", REQUIRED, 1, 1 << 30},
    // Where these three are absent, they follow from the others or from the tensors.
    {COUNT(kv_heads),       "attention.head_count_kv", "num_key_value_heads",     0,        1, 4096},
    {COUNT(head_size),      "attention.key_length",    "head_dim",                0,        1, 4096},
    {COUNT(vocabulary),     "vocab_size",              "vocab_size",              0,        1, 1 << 24},
    {FLAG(tied),            NULL,                      "tie_word_embeddings",     0,        0, 1},
    {REAL(epsilon), "attention.layer_norm_rms_epsilon", "rms_norm_eps",           1e-6,     0, 1e3},
    {0},
};

const TensorRow decoder_tensors[] = {
    {IN_MODEL(TABLE, embedding),       "token_embd",  "model.embed_tokens",       AXIS_WIDTH,   AXIS_VOCABULARY},
    {IN_MODEL(VECTOR, output_norm),    "output_norm", "model.norm",               AXIS_WIDTH,   AXIS_NONE},
    {IN_MODEL(HEAD, output),           "output",      "lm_head",                  AXIS_WIDTH,   AXIS_VOCABULARY},
    {IN_LAYER(VECTOR, attention_norm), "attn_norm",   "input_layernorm",          AXIS_WIDTH,   AXIS_NONE},
    {IN_LAYER(MATRIX, attention_out),  "attn_output", "self_attn.o_proj",         AXIS_QUERIES, AXIS_WIDTH},
    {IN_LAYER(VECTOR, ffn_norm),       "ffn_norm",    "post_attention_layernorm", AXIS_WIDTH,   AXIS_NONE},
    {IN_LAYER(MATRIX, down),           "ffn_down",    "mlp.down_proj",            AXIS_FFN,     AXIS_WIDTH},
    {0},
};

const TensorRow unfused_tensors[] = {
    {IN_LAYER(MATRIX, query), "attn_q",   "self_attn.q_proj", AXIS_WIDTH, AXIS_QUERIES},
    {IN_LAYER(MATRIX, key),   "attn_k",   "self_attn.k_proj", AXIS_WIDTH, AXIS_KEYS},
    {IN_LAYER(MATRIX, value), "attn_v",   "self_attn.v_proj", AXIS_WIDTH, AXIS_KEYS},
    {IN_LAYER(MATRIX, gate),  "ffn_gate", "mlp.gate_proj",    AXIS_WIDTH, AXIS_FFN},
    {IN_LAYER(MATRIX, up),    "ffn_up",   "mlp.up_proj",      AXIS_WIDTH, AXIS_FFN},
    {0},
};
// clang-format on

void decoder_forward(const Network *network, Step *step, Rows logits) {
    const Settings *s = &network->settings;
    const float epsilon = (float)s->epsilon;
    Rows x = step_rows(step, s->width), normed = step_rows(step, s->width);
    Rows q = step_rows(step, s->heads * s->head_size);
    Rows k = step_rows(step, s->kv_heads * s->head_size), v = step_rows(step, k.width);
    Rows hidden = step_rows(step, s->ffn_width);
    Rows angles = op_rope_angles(step, &network->rope);

    op_embed(step, x, &network->embedding);
    for (size_t i = 0; i < s->layers; i++) {
        const Layer *l = &network->layers[i];
        step->layer = (int)i;

        op_rms_norm(step, normed, x, l->attention_norm, s->width, epsilon);
        op_project(step, normed, (Projection[]){{&l->query, q}, {&l->key, k}, {&l->value, v}}, 3);
        if (l->query_norm) op_rms_norm(step, q, q, l->query_norm, s->head_size, epsilon);
        if (l->key_norm) op_rms_norm(step, k, k, l->key_norm, s->head_size, epsilon);
        op_rope(step, q, s->head_size, &network->rope, angles);
        op_rope(step, k, s->head_size, &network->rope, angles);
        op_attention(step, q, k, v, &l->attention);
        // From here on, no later token depends on this one.
        if (i + 1 == s->layers) op_keep_outputs(step, (Rows[]){x, q}, 2);
        op_matmul_add(step, x, q, &l->attention_out);

        op_rms_norm(step, normed, x, l->ffn_norm, s->width, epsilon);
        op_swiglu(step, hidden, normed, &l->gate, &l->up);
        op_matmul_add(step, x, hidden, &l->down);
    }
    step->layer = -1;
    op_rms_norm(step, normed, x, network->output_norm, s->width, epsilon);
    op_matmul(step, logits, normed, &network->output);
}
