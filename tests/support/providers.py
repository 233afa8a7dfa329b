"""The stand-in libraries of tests/stand_ins, under the names that their makers give them."""

import shutil

from support.target import TARGET
from support.tiny_onnx import edit_config

STEMS = {
    "QNN": ["onnxruntime_providers_qnn", "QnnHtp", "QnnGpu"],
    "RyzenAI": ["onnxruntime_providers_ryzenai"],
    "VitisAI": ["onnxruntime_providers_vitisai"],
    "OpenVINO": ["onnxruntime_providers_openvino_plugin"],
}


def library_file(stem):
    return f"{stem}.dll" if TARGET.is_windows else f"lib{stem}.so"


def put_stand_in(name, path):
    """Copies what was built from tests/stand_ins/libNAME.c."""
    path.parent.mkdir(parents=True, exist_ok=True)
    suffix = "dll" if TARGET.is_windows else "so"
    shutil.copy(TARGET.build / "tests/stand_ins" / f"lib{name}.{suffix}", path)
    return path


def put_provider(folder, provider):
    """Returns the path of the provider's own library."""
    return [put_stand_in("provider", folder / library_file(s)) for s in STEMS[provider]][0]


def crashing_provider(folder, provider="QNN"):
    """The environment in which the real runtime crashes while it loads this provider."""
    put_provider(folder, provider)
    return {"BELAY_PROVIDER_PATH": TARGET.spell(folder), "STAND_IN_PROVIDER": "crash"}


def ask_for(folder, provider, options=None, stages=(), **session_options):
    """Makes the decoder, or these stages of a pipeline, name a provider."""
    owners = [f"model.decoder.pipeline.0.{stage}" for stage in stages] or ["model.decoder"]
    asked = {"provider_options": [{provider: options or {}}] if provider else []} | session_options
    return edit_config(folder, {f"{owner}.session_options": asked for owner in owners})
