"""Weights of every type, made of random blocks that use every bit of the format."""

import gguf
import numpy as np

from support.tiny_gguf import Type

# Where a block keeps its half-precision scales: the step, then any offset.
SCALE_POSITIONS = {
    "Q8_0": [0],
    "Q4_0": [0],
    "Q4_1": [0, 2],
    "Q5_0": [0],
    "Q5_1": [0, 2],
    "IQ4_NL": [0],
    "MXFP4": [],  # it has a power of two instead
    "Q2_K": [80, 82],
    "Q3_K": [108],
    "Q4_K": [0, 2],
    "Q5_K": [0, 2],
    "Q6_K": [208],
    "IQ4_XS": [0],
}
TYPES = ["F16", "BF16", *SCALE_POSITIONS]


def random_blocks(values, name, random):
    """Blocks in the shape of `values`, centred on zero and of the same spread."""
    if name not in SCALE_POSITIONS:
        return gguf.quantize(values, Type[name])
    shape = gguf.quant_shape_to_byte_shape(values.shape, Type[name])
    stored = random.randint(256, size=shape, dtype=np.uint8)
    blocks = stored.reshape(-1, gguf.GGML_QUANT_SIZES[Type[name]][1])
    if name == "MXFP4":  # with an exponent of 127, random nibbles spread by about 3
        blocks[:, 0] = 127 + np.floor(
            np.log2(values.std() / 3) + random.uniform(-0.5, 1, len(blocks))
        )
        return stored
    halves = blocks.view("<f2")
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
