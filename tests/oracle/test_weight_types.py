"""Each weight type means what the gguf package's dequantize says it means.

A model made of random blocks is compared with its twin in F32.
"""

import gguf
import numpy as np
import pytest

from support.blocks import SCALE_POSITIONS, TYPES, random_blocks
from support.logprobs import greedy, serve_model
from support.tiny import tiny_model
from support.tiny_gguf import EMBEDDING, Type, gguf_weights, write_gguf

MODEL = tiny_model("llama", hidden=512, heads=4, kv_heads=2, ffn=768, layers=1, dtype="F32")
IN_LAYER = ["attn_output", "ffn_down", "ffn_gate", "ffn_up", "attn_q", "attn_k", "attn_v"]
MATRICES = [EMBEDDING, *(f"blk.0.{name}.weight" for name in IN_LAYER), "output.weight"]
PROMPTS = [np.random.RandomState(n).randint(370, size=n).tolist() for n in (1, 2, 5, 19, 70)]


@pytest.fixture
def gap_from_twin(belay, serve, tmp_path):
    def log_probabilities(name, tensors):
        path = write_gguf(MODEL, tmp_path / f"{name}.gguf", "F32", tensors=tensors)
        server = serve_model(belay, serve, path, "--quantize", "none")
        return np.array([greedy(server, prompt, steps=1)[1] for prompt in PROMPTS])

    def measure(name, is_chosen):
        random, tensors = np.random.RandomState(1), gguf_weights(MODEL)
        blocks = {
            key: random_blocks(tensors[key], name, random) for key in MATRICES if is_chosen(key)
        }
        packed = {key: (data, Type[name]) for key, data in blocks.items()}
        plain = {key: gguf.dequantize(data, Type[name]) for key, data in blocks.items()}
        difference = log_probabilities(name, tensors | packed) - log_probabilities(
            "twin", tensors | plain
        )
        return np.abs(difference).max()

    return measure


@pytest.mark.parametrize("name", TYPES)
def test_rows_decode_exactly(gap_from_twin, name):
    assert gap_from_twin(name, lambda key: key == EMBEDDING) < 1e-4


@pytest.mark.parametrize("name", TYPES)
def test_products_differ_only_by_the_rounding_of_activations(gap_from_twin, name):
    # Activations in 8 bits are off by about 0.7%, five times in a row, on logits that spread by
    # 2.5: a standard deviation of 0.04.
    tolerance = 0.2 if name in SCALE_POSITIONS else 1e-3
    if name in ("Q2_K", "Q3_K", "IQ4_XS"):
        # These reach 0.23 to 0.27 in all matrices at once. tests/kernels checks their products
        # without that rounding.
        assert gap_from_twin(name, lambda key: "ffn" in key) < tolerance
        assert gap_from_twin(name, lambda key: "ffn" not in key and key != EMBEDDING) < tolerance
    else:
        assert gap_from_twin(name, lambda key: key != EMBEDDING) < tolerance
