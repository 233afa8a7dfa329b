"""Tiny chat models with seeded random weights, in shapes that real models avoid.

Each is set so that every feature of its family shows in its log-probabilities. Control tokens are
all but impossible, so a reply runs to its limit.
"""

import json
import re
import zlib
from dataclasses import dataclass, field, fields, replace

import numpy as np
import safetensors

from support import tiny_layers, tiny_vocabulary

CLASS_NAMES = {
    "llama": "LlamaForCausalLM",
    "qwen2": "Qwen2ForCausalLM",
    "qwen3": "Qwen3ForCausalLM",
    "qwen3_moe": "Qwen3MoeForCausalLM",
    "qwen3_5_text": "Qwen3_5ForCausalLM",
    "qwen3_5_moe_text": "Qwen3_5MoeForCausalLM",
    "phi3": "Phi3ForCausalLM",
    "gpt_oss": "GptOssForCausalLM",
    "gemma3_text": "Gemma3ForCausalLM",
    "gemma4_text": "Gemma4ForCausalLM",
}
DTYPE_NAMES = {"F32": "float32", "F16": "float16", "BF16": "bfloat16"}
LOGIT_SPREAD = 2.5


@dataclass(frozen=True)
class TinyModel:
    model_type: str
    tokenizer: str  # a style of tiny_vocabulary
    hidden: int
    heads: int
    kv_heads: int
    ffn: int
    head_dim: int | None = None  # by default hidden / heads
    layers: int = 2
    context: int = 4096
    spare_rows: int = 0  # of the embedding, beyond the tokenizer's tokens
    tied: bool = False
    epsilon: float = 0.03
    theta: float = 3000.0
    scaling: dict | None = None  # RoPE's, as config.json has it
    original_context: int | None = None  # Phi's, which config.json has outside `scaling`
    rotary_share: float = 1.0
    window: int | None = None
    first_window_layer: int = 0
    period: int | None = None  # of the full layers among windowed or recurrent ones
    window_theta: float | None = None
    own: dict = field(default_factory=dict)  # the family's other settings, as config.json has them
    extra_config: dict = field(default_factory=dict)
    seed: int = 0
    # How the folder is written
    dtype: str = "BF16"
    spelling: int = 4  # the major version of transformers whose config.json to imitate
    shards: int = 1

    @property
    def vocabulary(self):
        return tiny_vocabulary.vocabulary(self.tokenizer)

    @property
    def vocab_size(self):
        return len(self.vocabulary.tokens) + self.spare_rows

    @property
    def head_size(self):
        return self.head_dim or self.hidden // self.heads

    @property
    def experts(self):
        return self.own.get("num_experts") or self.own.get("num_local_experts")

    @property
    def norms_lack_one(self):
        return self.model_type.startswith(("qwen3_5", "gemma3"))

    @property
    def rotary_size(self):
        return int(self.head_size * self.rotary_share)


def _longrope(pairs):
    return {
        "rope_type": "longrope",
        "short_factor": [round(1.05 + 0.11 * i, 2) for i in range(pairs)],
        "long_factor": [round(1.3 + 0.9 * i, 2) for i in range(pairs)],
    }


_LLAMA3_SCALING = {
    "rope_type": "llama3",
    "factor": 6.0,
    "low_freq_factor": 1.5,
    "high_freq_factor": 5.0,
    "original_max_position_embeddings": 96,
}
_YARN = {"rope_type": "yarn", "factor": 8.0, "original_max_position_embeddings": 512}
_YARN_OPTIONS = {"attention_factor": 1.4, "beta_fast": 12.0, "beta_slow": 3.0, "truncate": False}
_EXPERTS = {"num_experts": 7, "num_experts_per_tok": 3, "moe_intermediate_size": 32}
_DELTA_NET = {
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 40,
    "linear_value_head_dim": 40,
    "linear_conv_kernel_dim": 4,
}
_PROPORTIONAL = {"rope_type": "proportional", "partial_rotary_factor": 0.25}

# fmt: off
FAMILIES = {
    "llama": TinyModel(
        "llama", "llama-bpe", hidden=72, heads=6, kv_heads=2, ffn=100, scaling=_LLAMA3_SCALING,
    ),
    "smollm": TinyModel(
        "llama", "smollm", hidden=96, heads=3, kv_heads=1, ffn=160, tied=True, theta=700.0,
        dtype="F32", seed=1,
    ),
    # As in the real Qwen2.5, the config names a window and leaves it switched off.
    "qwen2": TinyModel(
        "qwen2", "qwen2", hidden=120, heads=6, kv_heads=2, ffn=136, spare_rows=14, shards=3,
        extra_config={"sliding_window": 8, "use_sliding_window": False, "max_window_layers": 0},
        seed=2,
    ),
    "qwen3": TinyModel(
        "qwen3", "qwen2", hidden=96, heads=6, kv_heads=2, head_dim=48, ffn=224, spare_rows=6,
        tied=True, epsilon=0.1, spelling=5, seed=3,
    ),
    "phi3": TinyModel(
        "phi3", "sentencepiece", hidden=100, heads=5, kv_heads=5, ffn=150, spare_rows=6,
        scaling=_longrope(10), original_context=512, window=19, dtype="F16", seed=4,
    ),
    "phi4": TinyModel(
        "phi3", "gpt-4o", hidden=144, heads=6, kv_heads=2, ffn=192, tied=True, rotary_share=0.75,
        scaling=_longrope(9), original_context=512, spelling=5, seed=5,
    ),
    "qwen3-moe": TinyModel(
        "qwen3_moe", "qwen2", hidden=64, heads=4, kv_heads=2, head_dim=24, ffn=96, seed=10,
        own={**_EXPERTS, "norm_topk_prob": True},
    ),
    "qwen35": TinyModel(
        "qwen3_5_text", "qwen2", hidden=64, heads=4, kv_heads=2, head_dim=48, ffn=96, layers=4,
        period=3, rotary_share=0.25, theta=50.0, own=_DELTA_NET, spelling=5, seed=11,
    ),
    "qwen35-moe": TinyModel(
        "qwen3_5_moe_text", "qwen2", hidden=64, heads=4, kv_heads=1, head_dim=32, ffn=0, period=2,
        rotary_share=0.25, theta=50.0, spelling=5, seed=12,
        own={**_DELTA_NET, **_EXPERTS, "shared_expert_intermediate_size": 48},
    ),
    "gpt-oss": TinyModel(
        "gpt_oss", "gpt-4o", hidden=64, heads=6, kv_heads=2, head_dim=16, ffn=96, period=2,
        window=11, scaling=_YARN | {"truncate": False}, seed=13,
        own={"num_local_experts": 5, "num_experts_per_tok": 2},
    ),
    "gemma3": TinyModel(
        "gemma3_text", "sentencepiece", hidden=64, heads=4, kv_heads=2, head_dim=24, ffn=96,
        layers=6, period=6, window=13, tied=True, window_theta=200.0, seed=14,
        scaling={"rope_type": "linear", "factor": 8.0}, own={"query_pre_attn_scalar": 24},
    ),
    "gemma4": TinyModel(
        "gemma4_text", "sentencepiece", hidden=64, heads=4, kv_heads=2, head_dim=16, ffn=64,
        layers=6, period=2, window=13, tied=True, window_theta=200.0, scaling=_PROPORTIONAL,
        spelling=5, seed=15,
        own={
            "global_head_dim": 32, "num_kv_shared_layers": 2, "use_double_wide_mlp": True,
            "hidden_size_per_layer_input": 32, "final_logit_softcapping": 12.0,
        },
    ),
}
# fmt: on

MODELS = {
    **FAMILIES,
    "llama-linear": replace(
        FAMILIES["llama"], scaling={"rope_type": "linear", "factor": 2.5}, head_dim=16, seed=6
    ),
    "qwen3-yarn": replace(FAMILIES["qwen3"], scaling=_YARN, tied=False, seed=7),
    "llama-yarn": replace(FAMILIES["llama"], scaling=_YARN | _YARN_OPTIONS, seed=9),
    "qwen2-window": replace(
        FAMILIES["qwen2"], layers=3, window=13, first_window_layer=1, extra_config={}, seed=8
    ),
    "qwen3-moe-mixed": replace(
        FAMILIES["qwen3-moe"],
        own={**_EXPERTS, "norm_topk_prob": False, "mlp_only_layers": [0]},
        seed=16,
    ),
    "gemma3-scalar": replace(
        FAMILIES["gemma3"],
        own={"query_pre_attn_scalar": 10},
        layers=3,
        period=2,
        scaling=None,
        seed=17,
    ),
    "gemma4-moe": replace(
        FAMILIES["gemma4"],
        layers=2,
        seed=18,
        own={
            "global_head_dim": 32,
            "attention_k_eq_v": True,
            "num_global_key_value_heads": 1,
            "num_kv_shared_layers": 0,
            "hidden_size_per_layer_input": 0,
            "enable_moe_block": True,
            "num_experts": 7,
            "top_k_experts": 3,
            "moe_intermediate_size": 32,
        },
    ),
}


def tiny_model(name, **changes):
    """One of MODELS with some fields changed. Other keywords go into config.json as they are."""
    known = {entry.name for entry in fields(TinyModel)}
    model = replace(MODELS[name], **{key: changes.pop(key) for key in known & changes.keys()})
    return replace(model, extra_config={**model.extra_config, **changes})


def _rope_config(model):
    partial = {"partial_rotary_factor": model.rotary_share} if model.rotary_share != 1 else {}
    original = {}
    if model.original_context:
        original = {"original_max_position_embeddings": model.original_context}
    if model.spelling >= 5 or model.model_type == "gemma4_text":  # it has no older spelling
        scaling = {"rope_type": "default", **(model.scaling or {}), **original, **partial}
        rope = {"rope_theta": model.theta, **scaling}
        if model.window_theta:
            windowed = {"rope_type": "default", "rope_theta": model.window_theta}
            rope = {"full_attention": rope, "sliding_attention": windowed}
        return {"rope_parameters": rope, **original}
    if model.window_theta:
        local = {"rope_local_base_freq": model.window_theta}
        return {"rope_theta": model.theta, "rope_scaling": model.scaling, **local}
    scaling = model.scaling and dict(model.scaling)
    if scaling and scaling["rope_type"] != "llama3":  # the others are older than that key
        scaling["type"] = scaling.pop("rope_type")
    return {"rope_theta": model.theta, "rope_scaling": scaling, **original, **partial}


def _layer_config(model):
    kinds = {"layer_types": tiny_layers.layer_kinds(model)}
    window = {"sliding_window": model.window}
    if model.model_type == "phi3":
        return window
    if model.model_type.startswith("qwen3_5"):
        return kinds if model.spelling >= 5 else {"full_attention_interval": model.period}
    if model.model_type == "gemma3_text" and model.spelling < 5:
        return {**window, "sliding_window_pattern": model.period}
    if model.period:
        return window | kinds
    if not model.window:
        return {}
    layers = kinds if model.spelling >= 5 else {"max_window_layers": model.first_window_layer}
    return {**window, "use_sliding_window": True, **layers}


def _own_config(model):
    if model.model_type == "gemma4_text":
        return {**model.own, "vocab_size_per_layer_input": model.vocab_size}
    return (
        model.own if model.model_type.startswith("gemma") else {**model.own, "hidden_act": "silu"}
    )


def config(model):
    words = model.vocabulary
    return {
        "architectures": [CLASS_NAMES[model.model_type]],
        "model_type": model.model_type,
        "vocab_size": model.vocab_size,
        "hidden_size": model.hidden,
        **({"intermediate_size": model.ffn} if model.ffn else {}),
        "num_hidden_layers": model.layers,
        "num_attention_heads": model.heads,
        "num_key_value_heads": model.kv_heads,
        **({"head_dim": model.head_dim} if model.head_dim else {}),
        "max_position_embeddings": model.context,
        "rms_norm_eps": model.epsilon,
        "tie_word_embeddings": model.tied,
        "bos_token_id": words.bos and words.id(words.bos),
        "eos_token_id": words.id(tiny_vocabulary.END_OF_TURN),
        "pad_token_id": None,
        "dtype" if model.spelling >= 5 else "torch_dtype": DTYPE_NAMES[model.dtype],
        **_rope_config(model),
        **_layer_config(model),
        **_own_config(model),
        **model.extra_config,
    }


def _draw_gain(model, name, values):
    if model.model_type.startswith("gemma") and re.search(r"post_\w+norm\.", name):
        values *= 5  # drowns the embedding, which is scaled up
    if model.model_type == "gemma4_text" and "q_norm" in name:
        values /= 3  # nothing else scales its scores down
    return values - (model.norms_lack_one and "linear_attn" not in name)


def _draw(model, name, shape):
    # RandomState, unlike numpy's newer generators, promises the same stream in every version.
    random = np.random.RandomState([model.seed, zlib.crc32(name.encode())])
    if "norm" in name or "scal" in name:
        return _draw_gain(model, name, random.uniform(0.5, 1.6, shape))
    values = random.standard_normal(shape)
    if name.endswith("bias"):
        return 0.5 * values
    if name.endswith(("sinks", "A_log")):
        return values + (2 if "sinks" in name else -2)
    if re.search("embed_tokens.weight|lm_head", name):
        words = model.vocabulary
        values[[words.id(token) for token in words.control]] *= 0.05
        values[len(words.tokens) :] *= 0.05
        values *= LOGIT_SPREAD
    if (
        model.model_type == "gpt_oss" and "experts" in name
    ):  # transposed; large enough to be clamped
        return values * (5 if "gate_up" in name else 0.2) / np.sqrt(shape[1])
    if re.search("o_proj|out_proj|down_proj", name):
        values *= 2.5  # drowns the embedding, or a tied model would repeat its last token for ever
    return values / np.sqrt(shape[-1])


def encode(values, dtype):
    """The values as a file stores them. numpy has no bfloat16, so that comes as uint16."""
    if dtype == "BF16":
        return ((values.astype("<f4").view("<u4") + 0x8000) >> 16).astype("<u2")
    return values.astype({"F16": "<f2", "F32": "<f4"}[dtype])


def decode(stored):
    if stored.dtype == np.uint16:
        return (stored.astype("<u4") << 16).view("<f4")
    return stored.astype("<f4")


def weights(model):
    """Float32 arrays by Hugging Face name, already rounded to the model's dtype."""
    return {
        name: decode(encode(_draw(model, name, shape), model.dtype))
        for name, shape in tiny_layers.shapes(model).items()
    }


def write_json(path, value):
    path.write_text(json.dumps(value, indent=1, ensure_ascii=False), encoding="utf-8")


def write_safetensors(path, tensors, dtype):
    stored = {name: encode(values, dtype) for name, values in tensors.items()}
    specs = {
        name: safetensors.TensorSpec(
            dtype=DTYPE_NAMES[dtype],
            shape=array.shape,
            data_ptr=array.ctypes.data,
            data_len=array.nbytes,
        )
        for name, array in stored.items()
    }
    safetensors.serialize_file(specs, path, metadata={"format": "pt"})


def _write_shards(model, folder, tensors):
    names, weight_map = list(tensors), {}
    for shard in range(model.shards):
        file = f"model-{shard + 1:05}-of-{model.shards:05}.safetensors"
        own = names[shard :: model.shards]
        write_safetensors(folder / file, {name: tensors[name] for name in own}, model.dtype)
        weight_map |= dict.fromkeys(own, file)
    write_json(folder / "model.safetensors.index.json", {"metadata": {}, "weight_map": weight_map})


def one_tensor_for_each_expert(tensors):
    """Qwen's experts as transformers 4 stores them."""
    result = {name: values for name, values in tensors.items() if ".experts." not in name}
    for name in sorted(tensors.keys() - result.keys()):
        stem, kind = name.rsplit(".", 1)
        parts = ["gate", "up"] if kind == "gate_up_proj" else ["down"]
        for number, expert in enumerate(tensors[name]):
            for part, rows in zip(parts, np.split(expert, len(parts)), strict=True):
                result[f"{stem}.{number}.{part}_proj.weight"] = rows
    return result


def write_folder(model, folder, tensors=None):
    """Writes a Hugging Face folder, with `tensors` in place of the model's own if given."""
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / "config.json", config(model))
    write_json(folder / "tokenizer.json", tiny_vocabulary.tokenizer_json(model.vocabulary))
    write_json(folder / "tokenizer_config.json", tiny_vocabulary.tokenizer_config(model.vocabulary))
    tensors = tensors or weights(model)
    if model.spelling < 5 and "moe" in model.model_type:
        tensors = one_tensor_for_each_expert(tensors)
    if model.shards > 1:
        _write_shards(model, folder, tensors)
    else:
        write_safetensors(folder / "model.safetensors", tensors, model.dtype)
    return folder
