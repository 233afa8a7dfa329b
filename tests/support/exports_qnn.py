"""Compiles a pipeline's middle stages for Qualcomm's NPU, with onnxruntime-qnn on the path.

Its arguments are the folder and `shared` or `separate`, for the two stages' weights. Olive has a
pass for this, but finds plug-ins only on Windows.
"""

import json
import sys
from pathlib import Path

import onnxruntime
import onnxruntime_qnn

PROVIDER = "QNNExecutionProvider"
OPTIONS = {"backend_path": "libQnnHtp.so", "htp_performance_mode": "burst", "soc_model": "60"}


def compile_stage(source, shares, is_last):
    target = source.with_stem(f"{source.stem}_ctx")
    entries = {
        "ep.context_enable": 1,
        "ep.context_embed_mode": 0,
        "ep.context_file_path": target,
        "ep.share_ep_contexts": int(shares),
        "ep.stop_share_ep_contexts": int(shares and is_last),
    }
    options = onnxruntime.SessionOptions()
    for key, value in entries.items():
        options.add_session_config_entry(key, str(value))
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER]
    options.add_provider_for_devices(devices, OPTIONS)
    onnxruntime.InferenceSession(source, options, enable_fallback=False)
    source.unlink()
    return target.name


def main(folder, shares):
    onnxruntime.register_execution_provider_library(PROVIDER, onnxruntime_qnn.get_library_path())
    config = json.loads((folder / "genai_config.json").read_text())
    stages = config["model"]["decoder"]["pipeline"][0]
    for name in ("context", "iterator"):
        stage = stages[name]
        stage["filename"] = compile_stage(folder / stage["filename"], shares, name == "iterator")
        stage["session_options"] = {"provider_options": [{"qnn": OPTIONS}]}
    (folder / "genai_config.json").write_text(json.dumps(config, indent=4))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2] == "shared")
