"""Write a quantized GGUF with seeded random weights in the full shape of a large model.

Usage: synth_large.py SHAPE OUT.gguf

These would not fit a disk as F16, so their blocks are made directly, in the types of a published
mix. The file costs as much to run as the real model, but its output is noise.
"""

import math
import sys
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import gguf
import numpy as np

from synth_gguf import Value, tokenizer

Type = gguf.GGMLQuantizationType
Tensor = tuple[str, Type, tuple[int, ...]]  # the contiguous dimension comes last
POOL_BLOCKS = 1 << 18
# Where a block keeps its half-precision step, and any offset.
SCALES = {Type.Q8_0: [0], Type.Q3_K: [54], Type.Q4_K: [0, 1], Type.Q5_K: [0, 1], Type.Q6_K: [104]}


class Shape(NamedTuple):
    architecture: str
    vocabulary: int
    settings: dict[str, Value]
    outer: list[Tensor]
    layer: Callable[[int], Iterator[Tensor]]


def vectors(size: int, *names: str) -> Iterator[Tensor]:
    return ((name, Type.F32, (size,)) for name in names)


def norms(size: int, *names: str) -> Iterator[Tensor]:
    return vectors(size, *(f"{name}.weight" for name in names))


def matrices(kind: Type, **shapes: tuple[int, ...]) -> Iterator[Tensor]:
    return ((f"{name}.weight", kind, shape) for name, shape in shapes.items())


def gpt_oss_layer(_: int) -> Iterator[Tensor]:
    yield from norms(2880, "attn_norm", "post_attention_norm")
    yield from norms(64, "attn_sinks")
    attention = {"attn_q": (4096, 2880), "attn_k": (512, 2880), "attn_v": (512, 2880)}
    experts = {f"ffn_{part}_exps": (32, 2880, 2880) for part in ("gate", "up", "down")}
    for name, kind, shape in (
        *matrices(Type.Q8_0, **attention, attn_output=(2880, 4096)),
        *matrices(Type.F32, ffn_gate_inp=(32, 2880)),
        *matrices(Type.MXFP4, **experts),
    ):
        yield name, kind, shape
        yield name.replace("weight", "bias"), Type.F32, shape[:-1]


def qwen35_layer(index: int, gate_up: Type, down: Type) -> Iterator[Tensor]:
    yield from norms(2048, "attn_norm", "post_attention_norm", "ffn_gate_inp_shexp")
    if index % 4 == 3:
        yield from norms(256, "attn_q_norm", "attn_k_norm")
        yield from matrices(Type.Q8_0, attn_q=(8192, 2048), attn_output=(2048, 4096))
        yield from matrices(Type.Q8_0, attn_k=(512, 2048), attn_v=(512, 2048))
    else:
        yield from vectors(32, "ssm_a", "ssm_dt.bias")
        yield from norms(128, "ssm_norm")
        yield from matrices(Type.Q8_0, attn_qkv=(8192, 2048), attn_gate=(4096, 2048))
        yield from matrices(Type.Q8_0, ssm_out=(2048, 4096))
        yield from matrices(Type.F32, ssm_alpha=(32, 2048), ssm_beta=(32, 2048))
        yield from matrices(Type.F32, ssm_conv1d=(8192, 4))
    yield from matrices(Type.F32, ffn_gate_inp=(256, 2048))
    yield from matrices(gate_up, ffn_gate_exps=(256, 512, 2048), ffn_up_exps=(256, 512, 2048))
    yield from matrices(down, ffn_down_exps=(256, 2048, 512))
    yield from matrices(Type.Q8_0, ffn_gate_shexp=(512, 2048), ffn_up_shexp=(512, 2048))
    yield from matrices(Type.Q8_0, ffn_down_shexp=(2048, 512))


def gemma4_layer(index: int) -> Iterator[Tensor]:
    head = 512 if index % 6 == 5 else 256
    finer = Type.Q6_K if index % 2 else Type.Q4_K
    yield from norms(2560, "attn_norm", "post_attention_norm", "ffn_norm", "post_ffw_norm")
    yield from norms(2560, "post_norm")
    yield from norms(1, "layer_output_scale")
    yield from norms(head, "attn_q_norm")
    yield from matrices(Type.Q4_K, attn_q=(8 * head, 2560), attn_output=(2560, 8 * head))
    if index < 24:
        yield from norms(head, "attn_k_norm")
        yield from matrices(Type.Q4_K, attn_k=(2 * head, 2560))
        yield from matrices(finer, attn_v=(2 * head, 2560))
    yield from matrices(Type.Q4_K, ffn_gate=(10240, 2560), ffn_up=(10240, 2560))
    yield from matrices(finer, ffn_down=(2560, 10240))
    yield from matrices(Type.Q4_K, inp_gate=(256, 2560), proj=(2560, 256))


def qwen35(gate_up: Type, down: Type) -> Shape:
    settings: dict[str, Value] = {
        **common(layers=40, width=2048, heads=16, kv_heads=2, head=256, base=1e7),
        "rope.dimension_count": 64,
        "rope.dimension_sections": [11, 11, 10, 0],
        "expert_count": 256,
        "expert_used_count": 8,
        "expert_feed_forward_length": 512,
        "expert_shared_feed_forward_length": 512,
        "ssm.conv_kernel": 4,
        "ssm.state_size": 128,
        "ssm.group_count": 16,
        "ssm.time_step_rank": 32,
        "ssm.inner_size": 4096,
    }
    outer = [*matrices(Type.Q6_K, token_embd=(248320, 2048), output=(248320, 2048))]
    return Shape("qwen35moe", 248320, settings, outer, lambda i: qwen35_layer(i, gate_up, down))


def common(
    layers: int, width: int, heads: int, kv_heads: int, head: int, base: float
) -> dict[str, int | float]:
    return {
        "block_count": layers,
        "context_length": 131072,
        "embedding_length": width,
        "attention.head_count": heads,
        "attention.head_count_kv": kv_heads,
        "attention.key_length": head,
        "attention.value_length": head,
        "attention.layer_norm_rms_epsilon": 1e-6,
        "rope.freq_base": base,
    }


SHAPES = {
    "gpt-oss-20b": Shape(
        "gpt-oss",
        201088,
        {
            **common(layers=24, width=2880, heads=64, kv_heads=8, head=64, base=1.5e5),
            "feed_forward_length": 2880,
            "expert_feed_forward_length": 2880,
            "expert_count": 32,
            "expert_used_count": 4,
            "attention.sliding_window": 128,
            "rope.scaling.type": "yarn",
            "rope.scaling.factor": 32.0,
            "rope.scaling.original_context_length": 4096,
        },
        [*matrices(Type.Q8_0, token_embd=(201088, 2880), output=(201088, 2880))],
        gpt_oss_layer,
    ),
    "qwen3.6-35b-q3": qwen35(Type.Q3_K, Type.Q3_K),
    "qwen3.6-35b-q4": qwen35(Type.Q4_K, Type.Q4_K),
    "gemma4-e4b": Shape(
        "gemma4",
        262144,
        {
            **common(layers=42, width=2560, heads=8, kv_heads=2, head=512, base=1e6),
            "feed_forward_length": 10240,
            "embedding_length_per_layer_input": 256,
            "final_logit_softcapping": 30.0,
            "attention.key_length_swa": 256,
            "attention.value_length_swa": 256,
            "attention.shared_kv_layers": 18,
            "attention.sliding_window": 512,
            "attention.sliding_window_pattern": [i % 6 != 5 for i in range(42)],
            "rope.dimension_count": 512,
            "rope.dimension_count_swa": 256,
            "rope.freq_base_swa": 1e4,
        },
        [
            *matrices(Type.Q6_K, token_embd=(262144, 2560)),
            *matrices(Type.Q5_K, per_layer_token_embd=(262144, 42 * 256)),
            *matrices(Type.BF16, per_layer_model_proj=(42 * 256, 2560)),
            *norms(256, "per_layer_proj_norm", "rope_freqs"),
        ],
        gemma4_layer,
    ),
}


@cache
def pool(kind: Type, columns: int) -> np.ndarray:
    """Blocks centred on zero, with which rows of this length preserve unit variance."""
    rng, spread = np.random.default_rng(0), columns**-0.5
    values, size = gguf.GGML_QUANT_SIZES[kind]
    count = POOL_BLOCKS * 32 // values
    if kind not in SCALES:
        normal = spread * rng.standard_normal(count * values, dtype=np.float32)
        return np.asarray(gguf.quantize(normal, kind)).view(np.uint8).reshape(count, size)
    blocks = rng.integers(256, size=(count, size), dtype=np.uint8)

    def decode_with(scales: list[float]) -> np.ndarray:
        blocks.view("<f2")[:, SCALES[kind]] = scales[: len(SCALES[kind])]
        return np.asarray(gguf.dequantize(blocks[:4096], kind))

    offset = 0.0
    if len(SCALES[kind]) > 1:
        offset = -decode_with([1, 0]).mean() / decode_with([0, 1]).mean()
    step = spread / decode_with([1, offset]).std()
    decode_with([step, step * offset])
    return blocks


def weights(rng: np.random.Generator, name: str, kind: Type, shape: tuple[int, ...]) -> np.ndarray:
    count = math.prod(shape)
    if kind != Type.F32:
        blocks = pool(kind, shape[-1])
        wanted = count // gguf.GGML_QUANT_SIZES[kind][0]
        shifted = np.roll(blocks, rng.integers(len(blocks)), axis=0)[1:]  # out of step with rows
        return np.resize(shifted, (wanted, blocks.shape[1]))
    values = rng.standard_normal(count, dtype=np.float32)
    if name.endswith("ssm_a"):
        return -np.exp(values - 2)
    if len(shape) == 1 and name.endswith("weight") and "shexp" not in name:
        return 1 + values / 10
    return values * np.float32(0.02 if name.endswith("bias") else shape[-1] ** -0.5)


def write(shape: Shape, path: str) -> None:
    writer = gguf.GGUFWriter(path, shape.architecture)
    settings = {f"{shape.architecture}.{key}": value for key, value in shape.settings.items()}
    for key, value in (settings | tokenizer(shape.vocabulary, "qwen2")).items():
        if type(value) is int:
            writer.add_uint32(key, value)  # llama.cpp takes no other kind
        else:
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    width, layers = shape.settings["embedding_length"], shape.settings["block_count"]
    assert isinstance(width, int) and isinstance(layers, int)
    tensors = [*shape.outer, *norms(width, "output_norm")]
    for index in range(layers):
        tensors += [(f"blk.{index}.{t[0]}", t[1], t[2]) for t in shape.layer(index)]
    for name, kind, sizes in tensors:
        size = math.prod(gguf.quant_shape_to_byte_shape(sizes, kind))
        writer.add_tensor_info(name, sizes, np.dtype(np.float32), size, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    rng = np.random.default_rng(0)
    for tensor in tensors:
        writer.write_tensor_data(weights(rng, *tensor))
    writer.close()


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in SHAPES:
        sys.exit(f"usage: synth_large.py {{{'|'.join(SHAPES)}}} OUT.gguf")
    write(SHAPES[sys.argv[1]], sys.argv[2])
