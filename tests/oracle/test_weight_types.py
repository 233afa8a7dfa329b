"""Each weight type means what the gguf package's dequantize says it means.

A model made of random blocks, which use every bit of a format, is compared with its twin in F32.
"""

import gguf
import numpy as np
import pytest

from support.logprobs import greedy, serve_model
from support.tiny import tiny_model
from support.tiny_gguf import EMBEDDING, Type, gguf_weights, write_gguf

# Where a block keeps its half-precision scales: the step, then any offset.
SCALE_POSITIONS = {
    "Q8_0": [0],
    "Q4_0": [0],
    "Q4_1": [0, 2],
    "Q5_0": [0],
    "Q5_1": [0, 2],
    "Q4_K": [0, 2],
    "Q5_K": [0, 2],
    "Q6_K": [208],
}
TYPES = ["F16", "BF16", *SCALE_POSITIONS]
MODEL = tiny_model("llama", hidden=512, heads=4, kv_heads=2, ffn=768, layers=1, dtype="F32")
PROMPTS = [np.random.RandomState(n).randint(370, size=n).tolist() for n in (1, 2, 5, 19, 70)]


def random_blocks(values, name, random):
    """Blocks in the shape of `values`, centred on zero and of the same spread."""
    if name not in SCALE_POSITIONS:
        return gguf.quantize(values, Type[name])
    shape = gguf.quant_shape_to_byte_shape(values.shape, Type[name])
    stored = random.randint(256, size=shape, dtype=np.uint8)
    halves = stored.reshape(-1, gguf.GGML_QUANT_SIZES[Type[name]][1]).view("<f2")
    columns = [position // 2 for position in SCALE_POSITIONS[name]]

    def decode_with(scales):
        halves[:, columns] = scales
        return gguf.dequantize(stored, Type[name])

    scales = np.ones(len(columns))
    if len(columns) == 2:
        scales[1] = -decode_with([1, 0]).mean() / decode_with([0, 1]).mean()
    scales *= values.std() / decode_with(scales).std()
    decode_with(scales * random.uniform(0.5, 1.5, (len(halves), 1)))
    return stored


@pytest.fixture
def gap_from_twin(belay, serve, tmp_path):
    def log_probabilities(name, tensors):
        path = write_gguf(MODEL, tmp_path / f"{name}.gguf", "F32", tensors=tensors)
        server = serve_model(belay, serve, path, "--quantize", "none")
        return np.array([greedy(server, prompt, steps=1)[1] for prompt in PROMPTS])

    def measure(name, is_chosen):
        random, tensors = np.random.RandomState(1), gguf_weights(MODEL)
        blocks = {
            key: random_blocks(values, name, random)
            for key, values in tensors.items()
            if is_chosen(key) and values.ndim == 2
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
    assert gap_from_twin(name, lambda key: key != EMBEDDING) < tolerance
