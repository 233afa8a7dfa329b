"""Folders as the vendors' tools lay them out. Their graphs are never loaded."""

import json

QNN = {"qnn": {"backend_path": "QnnHtp.dll"}}
RYZEN_NPU = {"RyzenAI": {"hybrid_opt_token_backend": "npu"}}
RYZEN_HYBRID = {"RyzenAI": {"external_data_file": "model_jit.pb.bin"}}
INTEL_NPU = {"OpenVINO": {"device_type": "NPU"}}
CUDA = {"cuda": {}}


def onnx_files(provider=None):
    session = {"session_options": {"provider_options": [provider] if provider else []}}
    decoder = {"filename": "model.onnx", **session}
    if provider is QNN:  # only the middle stages name it
        stages = {"embedding": {"filename": "model.onnx"}, "context": decoder}
        decoder = {"session_options": {}, "pipeline": [stages]}
    config = {"model": {"type": "qwen2", "context_length": 4096, "decoder": decoder}}
    return {
        "genai_config.json": json.dumps(config).encode(),
        "model.onnx": b"graph",
        "model.onnx.data": b"w" * 5000,
        "tokenizer.json": b"{}",
    }


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def onnx_folder(folder, provider=None):
    return write_files(folder, onnx_files(provider))
