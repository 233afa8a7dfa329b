"""What a GGUF file has, beyond a plain decoder's settings and tensors, in each family."""

import re

import gguf
import numpy as np

from support import tiny_layers

ARCHITECTURES = {
    "qwen3_moe": "QWEN3MOE",
    "qwen3_5_text": "QWEN35",
    "qwen3_5_moe_text": "QWEN35MOE",
    "gemma3_text": "GEMMA3",
    "gemma4_text": "GEMMA4",
}
KEYS = {
    "num_experts": "expert_count",
    "num_local_experts": "expert_count",
    "num_experts_per_tok": "expert_used_count",
    "top_k_experts": "expert_used_count",
    "moe_intermediate_size": "expert_feed_forward_length",
    "shared_expert_intermediate_size": "expert_shared_feed_forward_length",
    "linear_num_key_heads": "ssm.group_count",
    "linear_num_value_heads": "ssm.time_step_rank",
    "linear_key_head_dim": "ssm.state_size",
    "linear_conv_kernel_dim": "ssm.conv_kernel",
    "num_kv_shared_layers": "attention.shared_kv_layers",
    "hidden_size_per_layer_input": "embedding_length_per_layer_input",
    "final_logit_softcapping": "final_logit_softcapping",
}


def architecture(model):
    return gguf.MODEL_ARCH[ARCHITECTURES.get(model.model_type, model.model_type.upper())]


def _settings(model):
    settings = {key: model.own[name] for name, key in KEYS.items() if name in model.own}
    layers = range(model.layers)
    if model.model_type.startswith("qwen3_5"):
        settings["full_attention_interval"] = model.period
        settings["rope.dimension_count"] = model.rotary_size
    elif model.period:
        settings["attention.sliding_window"] = model.window
    if model.window_theta:
        settings["rope.freq_base_swa"] = model.window_theta
    if model.model_type == "gemma4_text":
        kinds = tiny_layers.layer_kinds(model)
        settings |= {
            "attention.sliding_window_pattern": [kind != "full_attention" for kind in kinds],
            "attention.key_length": model.own["global_head_dim"],
            "attention.key_length_swa": model.head_size,
            "attention.head_count_kv": [tiny_layers.head_shape(model, i)[0] for i in layers],
            "feed_forward_length": [tiny_layers.ffn_width(model, i) for i in layers],
        }
    return settings


def add_settings(writer, model):
    for key, value in _settings(model).items():
        writer.kv_data[0].pop(f"{writer.arch}.{key}", None)
        writer.add_key_value(f"{writer.arch}.{key}", value, gguf.GGUFValueType.get_type(value))


def _cycle_value_heads(model, name, values):
    """GGUF deals the value heads to the key heads in turn, where a folder groups them."""
    key_heads, value_heads, size = tiny_layers.delta_sizes(model)
    axis = int("out_proj" in name)
    length = values.shape[axis]
    count = min(length, value_heads * size)
    order = np.arange(length)
    order[-count:] = (
        order[-count:].reshape(key_heads, value_heads // key_heads, -1).swapaxes(0, 1).ravel()
    )
    return values.take(order, axis)


def _convert_delta_net(model, name, values):
    if ".norm." not in name:
        values = _cycle_value_heads(model, name, values)
    if name.endswith("A_log"):
        values = -np.exp(values)
    if "conv1d" in name:
        values = values.squeeze(1)
    return name.replace("dt_bias", "dt_proj.bias"), values


def _convert_experts(model, name, values):
    stem, part, bias = re.fullmatch(r"(.*)\.(gate_up|down)_proj(_bias)?", name).groups()
    suffix = "bias" if bias else "weight"
    is_interleaved = model.model_type == "gpt_oss"
    if is_interleaved and not bias:
        values = values.swapaxes(1, 2)
    if part == "down" or model.model_type == "gemma4_text":
        yield f"{stem}.{part}_proj.{suffix}", values
        return
    gate, up = (values[:, 0::2], values[:, 1::2]) if is_interleaved else np.split(values, 2, axis=1)
    yield from {f"{stem}.gate_proj.{suffix}": gate, f"{stem}.up_proj.{suffix}": up}.items()


def convert(model, tensors):
    """Names, which the gguf package can map or which are GGUF's already, and their values."""
    for name, values in tensors.items():
        if "linear_attn" in name:
            yield _convert_delta_net(model, name, values)
        elif ".experts." in name:
            yield from _convert_experts(model, name, values)
        elif found := re.fullmatch(r"model.layers.(\d+).router.(per_expert_)?scale", name):
            yield f"blk.{found[1]}.{'ffn_down_exps' if found[2] else 'ffn_gate_inp'}.scale", values
        elif name.endswith(("sinks", "layer_scalar")):
            yield f"{name}.weight", values
        else:
            yield name, values + (model.norms_lack_one and "norm" in name)
