// The pre-norm decoder with RoPE and SwiGLU that Llama, Qwen and Phi share.
#pragma once

#include "families/family.h"

extern const SettingRow decoder_settings[];
// All but the projections into attention and into the FFN, which some families store fused.
extern const TensorRow decoder_tensors[];
extern const TensorRow unfused_tensors[];

void decoder_forward(const Network *network, Step *step, Rows logits);
