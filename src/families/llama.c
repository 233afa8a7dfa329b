// Llama 2 and 3.x, and SmolLM2: the shared decoder, with nothing added.
#include "families/decoder.h"

const Family llama_family = {
    .gguf_name = "llama",
    .hf_name = "llama",
    .settings = {decoder_settings},
    .tensors = {decoder_tensors},
    .gguf_pairs_adjacent = true,
    .forward = decoder_forward,
};
