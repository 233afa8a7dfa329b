"""Tiny models as genai_config.json folders, in the layouts that the vendors ship.

They have the weights of support.tiny, so `write_folder(model, ...)` gives the same model for the
cpu engine, and `Oracle` gives it as one graph of standard operators, with no cache.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from support import tiny_vocabulary
from support.tiny import tiny_model, weights, write_json

# GroupQueryAttention wants a head size that is a multiple of 16.
TINY = tiny_model("smollm", hidden=64, heads=4, kv_heads=2, ffn=96, tied=False, context=300)
LAYOUTS = ["shared", "growing", "concat", "pipeline"]
WINDOW = 64
HIDDEN_STEP = 2**-10  # of a quantized hidden state


def ort_library():
    """The library in PyPI's package, for BELAY_ORT_LIBRARY."""
    folder = Path(onnxruntime.__file__).parent / "capi"
    return next(folder.glob("libonnxruntime.so*"), folder / "onnxruntime.dll")


@dataclass(frozen=True)
class Export:
    """`concat` is a growing cache with standard operators and position_ids, as Optimum writes."""

    layout: str = "shared"
    dtype: type = np.float32
    last_row_only: bool = False  # the logits are trimmed
    fixed_slots: int | None = None  # the length of the cache, in the graph itself
    long_rope: int | None = None  # in a sequence longer than this, positions turn half as fast
    # Of a pipeline
    window: int = WINDOW
    head_rows: int | None = None  # that the head takes, if it is fixed
    quantized: bool = False  # the embeddings are handed on as uint16
    overflow_at: int | None = None  # the position from which the generation stage overflows


class Builder:
    """One graph. An operator is a method, whose operands are tensors' names or numpy values."""

    def __init__(self, model, tensors, dtype=np.float32):
        self.model, self.tensors, self.dtype = model, tensors, dtype
        self.nodes, self.inputs, self.outputs, self.constants = [], [], [], []

    def __getattr__(self, operator):
        def add(*operands, outputs=None, **attributes):
            outputs = outputs or [f"t{len(self.nodes)}"]
            names = [self._name(operand) for operand in operands]
            self.nodes.append(helper.make_node(operator, names, outputs, **attributes))
            return outputs[0]

        return add

    def _name(self, operand):
        if isinstance(operand, str):
            return operand
        value = np.asarray(operand)
        value = value.astype(self.dtype) if value.dtype.kind == "f" else value
        self.constants.append(numpy_helper.from_array(value, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def _port(self, name, shape, dtype):
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype or self.dtype))
        return helper.make_tensor_value_info(name, element, shape)

    def input(self, name, shape, dtype=None):
        self.inputs.append(self._port(name, shape, dtype))
        return name

    def output(self, name, shape, value=None, dtype=None):
        if value:
            self.Identity(value, outputs=[name])
        self.outputs.append(self._port(name, shape, dtype))
        return name

    def finish(self):
        graph = helper.make_graph(self.nodes, "tiny", self.inputs, self.outputs, self.constants)
        sets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=sets, ir_version=8).SerializeToString()


def _norm(g, x, name):
    mean = g.ReduceMean(g.Mul(x, x), axes=[-1])
    return g.Mul(g.Div(x, g.Sqrt(g.Add(mean, g.model.epsilon))), g.tensors[f"{name}.weight"])


def _linear(g, x, name):
    y = g.MatMul(x, g.tensors[f"{name}.weight"].T)
    return g.Add(y, g.tensors[f"{name}.bias"]) if f"{name}.bias" in g.tensors else y


def _embed(g, rows, dtype=np.int64):
    return g.Gather(g.tensors["model.embed_tokens.weight"], g.input("input_ids", [1, rows], dtype))


def _layers(g, x, attend):
    for layer in range(g.model.layers):
        name = f"model.layers.{layer}"
        h = _norm(g, x, f"{name}.input_layernorm")
        q, k, v = (_linear(g, h, f"{name}.self_attn.{letter}_proj") for letter in "qkv")
        x = g.Add(x, _linear(g, attend(layer, q, k, v), f"{name}.self_attn.o_proj"))
        h = _norm(g, x, f"{name}.post_attention_layernorm")
        gate, up = (_linear(g, h, f"{name}.mlp.{part}_proj") for part in ("gate", "up"))
        x = g.Add(x, _linear(g, g.Mul(g.Mul(gate, g.Sigmoid(gate)), up), f"{name}.mlp.down_proj"))
    return x


def _head(g, x, last_row_only=False):
    if last_row_only:
        x = g.Gather(x, [-1], axis=1)
    table = g.tensors.get("lm_head.weight", g.tensors["model.embed_tokens.weight"])
    logits = g.MatMul(_norm(g, x, "model.norm"), table.T)
    g.output("logits", [1, "logit_rows", g.model.vocab_size], logits)


def _angles(model, speed=1.0):
    frequencies = model.theta ** -(np.arange(0, model.head_size, 2) / model.head_size)
    return np.outer(np.arange(model.context) * speed, frequencies)


def _cache_ports(g, layer, slots=None):
    def shape(length):
        return [1, g.model.kv_heads, slots or length, g.model.head_size]

    kinds = ("key", "value")
    pasts = [g.input(f"past_key_values.{layer}.{kind}", shape("past")) for kind in kinds]
    return pasts, [g.output(f"present.{layer}.{kind}", shape("total")) for kind in kinds]


def _grouped_attention(g, export, last_slot, total):
    tables = [turn(_angles(g.model)) for turn in (np.cos, np.sin)]
    if export.long_rope:
        is_long = g.Greater(total, np.int32(export.long_rope))
        slow = [turn(_angles(g.model, 0.5)) for turn in (np.cos, np.sin)]
        tables = [g.Where(is_long, *pair) for pair in zip(slow, tables, strict=True)]

    def attend(layer, q, k, v):
        pasts, presents = _cache_ports(g, layer, export.fixed_slots)
        return g.GroupQueryAttention(
            q, k, v, *pasts, last_slot, total, *tables,
            outputs=[f"attention{layer}", *presents], domain="com.microsoft",
            num_heads=g.model.heads, kv_num_heads=g.model.kv_heads, do_rotary=1,
        )  # fmt: skip

    return attend


def _standard_attention(g, positions, has_cache, speed=1.0):
    """`positions` is a vector."""
    model, size = g.model, g.model.head_size
    angles = np.tile(_angles(model, speed), 2)
    cos, sin = (g.Gather(turn(angles), positions) for turn in (np.cos, np.sin))
    quarter_turn = np.kron([[0.0, 1.0], [-1.0, 0.0]], np.eye(size // 2))
    head_of_query = np.arange(model.heads) // (model.heads // model.kv_heads)

    def heads(x):
        return g.Transpose(g.Reshape(x, [0, 0, -1, size]), perm=[0, 2, 1, 3])

    def rotate(x):
        return g.Add(g.Mul(x, cos), g.Mul(g.MatMul(x, quarter_turn), sin))

    def attend(layer, q, k, v):
        q, k, v = rotate(heads(q)), rotate(heads(k)), heads(v)
        if has_cache:
            ports = zip(*_cache_ports(g, layer), (k, v), strict=True)
            k, v = (g.Concat(past, new, axis=2, outputs=[present]) for past, present, new in ports)
        k, v = (g.Gather(x, head_of_query, axis=1) for x in (k, v))
        scores = g.Mul(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), size**-0.5)
        slots = g.Range(0, g.Gather(g.Shape(k), 2), 1)
        scores = g.Where(g.Greater(slots, g.Unsqueeze(positions, [1])), -np.inf, scores)
        mixed = g.Transpose(g.MatMul(g.Softmax(scores, axis=-1), v), perm=[0, 2, 1, 3])
        return g.Reshape(mixed, [0, 0, -1])

    return attend


def _decoder(g, export):
    x = _embed(g, "rows")
    mask = g.input("attention_mask", [1, "mask"], np.int64)
    if export.layout == "concat":
        positions = g.Squeeze(g.input("position_ids", [1, "rows"], np.int64), [0])
        attend = _standard_attention(g, positions, has_cache=True)
    else:
        lengths = g.Sub(g.ReduceSum(mask, [1], keepdims=0), 1), g.Gather(g.Shape(mask), 1)
        as_int32 = (g.Cast(length, to=onnx.TensorProto.INT32) for length in lengths)
        attend = _grouped_attention(g, export, *as_int32)
    _head(g, _layers(g, x, attend), export.last_row_only)


def _embedding_stage(g, export):
    x = _embed(g, "rows", np.int32)
    if export.quantized:
        x = g.Cast(g.Round(g.Add(g.Div(x, HIDDEN_STEP), 32768.0)), to=onnx.TensorProto.UINT16)
    g.output("embedded", [1, "rows", g.model.hidden], x, np.uint16 if export.quantized else None)


def _middle_stage(g, export, rows, overflow_at=None):
    x = g.input("embedded", [1, rows, g.model.hidden], np.uint16 if export.quantized else None)
    if export.quantized:
        x = g.Mul(g.Sub(g.Cast(x, to=onnx.TensorProto.FLOAT), 32768.0), HIDDEN_STEP)
    last_slot = g.input("past_seq_len", [1, 1], np.int32)
    total = g.input("total_seq_len", [], np.int32)
    if overflow_at is not None:
        gain = g.Where(g.Less(last_slot, np.int32(overflow_at)), 1.0, np.finfo(g.dtype).max)
        x = g.Mul(g.Mul(x, gain), gain)
    x = _layers(g, x, _grouped_attention(g, export, g.Reshape(last_slot, [1]), total))
    g.output("hidden", [1, rows, g.model.hidden], x)


def _head_stage(g, export):
    x = g.input("hidden", [1, export.head_rows or "rows", g.model.hidden])
    _head(g, x, export.last_row_only)


def _write_graph(path, g, build, *arguments):
    build(g, *arguments)
    path.write_bytes(g.finish())
    ports = {"inputs": g.inputs, "outputs": g.outputs}
    return {"filename": path.name} | {k: [port.name for port in v] for k, v in ports.items()}


def _write_pipeline(folder, new_graph, export):
    def stage(name, build, *arguments):
        return _write_graph(folder / f"{name}.onnx", new_graph(), build, export, *arguments)

    stages = {
        "embedding": stage("embeddings", _embedding_stage),
        "context": stage("context", _middle_stage, export.window) | {"run_on_token_gen": False},
        "iterator": stage("iterator", _middle_stage, 1, export.overflow_at)
        | {"run_on_prompt": False},
        "head": stage("lm_head", _head_stage) | {"is_lm_head": True},
    }
    return {
        "inputs": {
            "past_sequence_length": "past_seq_len",
            "total_sequence_length": "total_seq_len",
        },
        "sliding_window": {
            "window_size": export.window,
            "pad_value": 0,
            "alignment": "left",
            "slide_key_value_cache": False,
        },
        "pipeline": [stages],
    }


def write_onnx(folder, layout="shared", model=TINY, tensors=None, **changes):
    """Writes a folder in one of LAYOUTS. `changes` are fields of Export."""
    export, tensors, words = Export(layout, **changes), tensors or weights(model), model.vocabulary

    def new_graph():
        return Builder(model, tensors, export.dtype)

    folder.mkdir(parents=True, exist_ok=True)
    if layout == "pipeline":
        decoder = _write_pipeline(folder, new_graph, export)
    else:
        _write_graph(folder / "model.onnx", new_graph(), _decoder, export)
        decoder = {"filename": "model.onnx"}
    decoder |= {
        "session_options": {"log_id": "onnxruntime-genai", "provider_options": []},
        "hidden_size": model.hidden,
        "head_size": model.head_size,
        "num_attention_heads": model.heads,
        "num_key_value_heads": model.kv_heads,
        "num_hidden_layers": model.layers,
    }
    config = {
        "model": {
            "type": "decoder-pipeline" if layout == "pipeline" else model.model_type,
            "context_length": model.context,
            "vocab_size": model.vocab_size,
            "eos_token_id": words.id(tiny_vocabulary.END_OF_TURN),
            "decoder": decoder,
        },
        "search": {
            "max_length": model.context,
            "past_present_share_buffer": layout in ("shared", "pipeline"),
        },
    }
    write_json(folder / "genai_config.json", config)
    write_json(folder / "tokenizer.json", tiny_vocabulary.tokenizer_json(words))
    write_json(folder / "tokenizer_config.json", tiny_vocabulary.tokenizer_config(words))
    return folder


def edit_config(folder, changes):
    """Sets fields of genai_config.json by dotted path, as in model.decoder.pipeline.0.head."""
    path = folder / "genai_config.json"
    config = json.loads(path.read_text(encoding="utf-8"))
    for dotted, value in changes.items():
        *parents, last = (int(key) if key.isdigit() else key for key in dotted.split("."))
        owner = config
        for key in parents:
            owner = owner[key]
        owner[last] = value
    write_json(path, config)
    return folder


class Oracle:
    """The unsplit model on ONNX Runtime, run on the whole sequence every time."""

    def __init__(self, model=TINY, tensors=None, rope_speed=1.0):
        g = Builder(model, tensors or weights(model))
        x = _embed(g, "rows")
        positions = g.Range(0, g.Gather(g.Shape("input_ids"), 1), 1)
        _head(g, _layers(g, x, _standard_attention(g, positions, False, rope_speed)))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(g.finish(), options)

    def logprobs(self, tokens):
        """A row for each token, of what follows it."""
        logits = self._session.run(None, {"input_ids": np.array([tokens], np.int64)})[0][0]
        logits = logits.astype(np.float64)
        return logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)

    def greedy(self, prompt, steps):
        tokens = list(prompt)
        for _ in range(steps):
            tokens.append(int(self.logprobs(tokens)[-1].argmax()))
        return tokens[len(prompt) :]
