// What the decoder families share: tables, blocks, and the plain pre-norm forward pass.
#pragma once

#include "families/family.h"

extern const SettingRow decoder_settings[], expert_settings[];
extern const TensorRow decoder_tensors[], head_norm_tensors[], expert_tensors[];

// Returns the heads' results, before the layer's output matrix. `angles` are those of its RoPE.
Rows attention_block(const Network *network, Step *step, const Layer *l, Rows normed, Rows angles);
// Adds the layer's experts' result to `x`, or that of its FFN if it has no experts.
void feed_forward_block(const Network *network, Step *step, const Layer *l, Rows x, Rows normed);
// Turns the rows of each text into its vector.
void pooling_block(const Network *network, Step *step, Rows vectors, Rows x);
void output_block(const Network *network, Step *step, Rows logits, Rows x);

void decoder_forward(const Network *network, Step *step, Rows logits);
