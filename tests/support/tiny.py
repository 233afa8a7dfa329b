"""Tiny chat models with seeded random weights, in shapes that real models avoid.

Each is set so that every feature of its family shows in its log-probabilities. Control tokens are
all but impossible, so a reply runs to its limit.
"""

import json
import zlib
from dataclasses import dataclass, field, fields, replace

import numpy as np
import safetensors

from support import tiny_vocabulary

CLASS_NAMES = {
    "llama": "LlamaForCausalLM",
    "qwen2": "Qwen2ForCausalLM",
    "qwen3": "Qwen3ForCausalLM",
    "phi3": "Phi3ForCausalLM",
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
    if model.spelling >= 5:
        scaling = {"rope_type": "default", **(model.scaling or {}), **original, **partial}
        return {"rope_parameters": {"rope_theta": model.theta, **scaling}, **original}
    scaling = model.scaling and dict(model.scaling)
    if scaling and scaling["rope_type"] != "llama3":  # the others are older than that key
        scaling["type"] = scaling.pop("rope_type")
    return {"rope_theta": model.theta, "rope_scaling": scaling, **original, **partial}


def _window_config(model):
    if model.model_type == "phi3":
        return {"sliding_window": model.window}
    if not model.window:
        return {}
    settings = {"sliding_window": model.window, "use_sliding_window": True}
    if model.spelling < 5:
        return {**settings, "max_window_layers": model.first_window_layer}
    windowed = (layer >= model.first_window_layer for layer in range(model.layers))
    kinds = ["sliding_attention" if has_window else "full_attention" for has_window in windowed]
    return {**settings, "layer_types": kinds}


def config(model):
    words = model.vocabulary
    return {
        "architectures": [CLASS_NAMES[model.model_type]],
        "model_type": model.model_type,
        "vocab_size": model.vocab_size,
        "hidden_size": model.hidden,
        "intermediate_size": model.ffn,
        "num_hidden_layers": model.layers,
        "num_attention_heads": model.heads,
        "num_key_value_heads": model.kv_heads,
        **({"head_dim": model.head_dim} if model.head_dim else {}),
        "hidden_act": "silu",
        "max_position_embeddings": model.context,
        "rms_norm_eps": model.epsilon,
        "tie_word_embeddings": model.tied,
        "bos_token_id": words.bos and words.id(words.bos),
        "eos_token_id": words.id(tiny_vocabulary.END_OF_TURN),
        "pad_token_id": None,
        "dtype" if model.spelling >= 5 else "torch_dtype": DTYPE_NAMES[model.dtype],
        **_rope_config(model),
        **_window_config(model),
        **model.extra_config,
    }


def _layer_shapes(model):
    hidden, ffn = model.hidden, model.ffn
    queries, keys = model.heads * model.head_size, model.kv_heads * model.head_size
    shapes = {
        "input_layernorm.weight": (hidden,),
        "post_attention_layernorm.weight": (hidden,),
        "self_attn.o_proj.weight": (hidden, queries),
        "mlp.down_proj.weight": (hidden, ffn),
    }
    if model.model_type == "phi3":
        shapes["self_attn.qkv_proj.weight"] = (queries + 2 * keys, hidden)
        shapes["mlp.gate_up_proj.weight"] = (2 * ffn, hidden)
        return shapes
    shapes["mlp.gate_proj.weight"] = shapes["mlp.up_proj.weight"] = (ffn, hidden)
    for letter, rows in {"q": queries, "k": keys, "v": keys}.items():
        shapes[f"self_attn.{letter}_proj.weight"] = (rows, hidden)
        if model.model_type == "qwen2":
            shapes[f"self_attn.{letter}_proj.bias"] = (rows,)
        if model.model_type == "qwen3" and letter != "v":
            shapes[f"self_attn.{letter}_norm.weight"] = (model.head_size,)
    return shapes


def _draw(model, name, shape):
    # RandomState, unlike numpy's newer generators, promises the same stream in every version.
    random = np.random.RandomState([model.seed, zlib.crc32(name.encode())])
    if "norm" in name:
        return random.uniform(0.5, 1.6, shape)
    values = random.standard_normal(shape)
    if name.endswith("bias"):
        return 0.5 * values
    if "layers" not in name:
        words = model.vocabulary
        values[[words.id(token) for token in words.control]] *= 0.05
        values[len(words.tokens) :] *= 0.05
        values *= LOGIT_SPREAD
    if "o_proj" in name or "down_proj" in name:
        values *= 2.5  # drowns the embedding, or a tied model would repeat its last token for ever
    return values / np.sqrt(shape[1])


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
    shapes = {"model.embed_tokens.weight": (model.vocab_size, model.hidden)}
    for layer in range(model.layers):
        shapes |= {f"model.layers.{layer}.{k}": v for k, v in _layer_shapes(model).items()}
    shapes["model.norm.weight"] = (model.hidden,)
    if not model.tied:
        shapes["lm_head.weight"] = (model.vocab_size, model.hidden)
    return {
        name: decode(encode(_draw(model, name, shape), model.dtype))
        for name, shape in shapes.items()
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


def write_folder(model, folder, tensors=None):
    """Writes a Hugging Face folder, with `tensors` in place of the model's own if given."""
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / "config.json", config(model))
    write_json(folder / "tokenizer.json", tiny_vocabulary.tokenizer_json(model.vocabulary))
    write_json(folder / "tokenizer_config.json", tiny_vocabulary.tokenizer_config(model.vocabulary))
    tensors = tensors or weights(model)
    if model.shards > 1:
        _write_shards(model, folder, tensors)
    else:
        write_safetensors(folder / "model.safetensors", tensors, model.dtype)
    return folder
