"""AMD's providers, against stand-ins.

The expected calls are those that AMD's code makes in onnxruntime-genai: src/ryzenai/interface.cpp,
and session_options.cpp in src/ryzenai and src/vitisai.
"""

import onnx
import pytest

from support.providers import library_file, put_provider, put_stand_in
from support.target import TARGET

RYZENAI, VITISAI = "RyzenAILightExecutionProvider", "VitisAIExecutionProvider"
NPU_ONLY = {
    "external_data_file": "model.pb.bin",
    "hybrid_opt_token_backend": "npu",
    "hybrid_opt_max_seq_length": "4096",
    "hybrid_opt_chunk_context": "1",
    "an_option_of_a_later_release": "7",
}


def in_order(calls, expected):
    rest = iter(calls)
    return all(call in rest for call in expected)


def test_ryzenai_from_registration_to_shutdown(machine):
    library = TARGET.spell(machine.install("RyzenAI"))
    folder = machine.model("RyzenAI", NPU_ONLY)
    machine.load_and_close(folder)
    expected = [
        ("OrtGetApiBase", "ORT_DISABLE_TELEMETRY=1"),
        ("DisableTelemetryEvents",),
        ("RegisterExecutionProviderLibrary", RYZENAI, library),
        ("CreateEpFactories", RYZENAI),
        ("entry", "model_root", TARGET.spell(folder)),
        ("AppendExecutionProvider_V2", RYZENAI, "NPU"),  # and not the GPU that it also offers
        ("RegisterCustomOpsLibrary_V2", library),
        ("RegisterCustomOps",),
        ("CreateAllocator",),
        ("ReleaseSession",),
        ("RyzenAI_Shutdown",),
        ("ReleaseEnv",),
    ]
    assert in_order(machine.calls(), expected), machine.calls()
    assert machine.names().count("AppendExecutionProvider_V2") == 1
    assert machine.pairs("option") == NPU_ONLY


@pytest.mark.parametrize(
    ("options", "layout", "device"),
    [
        (NPU_ONLY, "shared", "NPU"),
        ({"hybrid_opt_token_backend": "gpu"}, "growing", "NPU and GPU"),
        ({"hybrid_opt_free_after_prefill": "1"}, "pipeline", "NPU and GPU"),
    ],
)
def test_ryzenai_gets_every_tensor_in_its_own_memory(machine, options, layout, device):
    machine.install("RyzenAI")
    variant = machine.generate(machine.model("RyzenAI", options, layout))
    assert variant["device"] == device
    assert "CreateAllocator" in machine.names()
    assert "out of the device's reach" not in machine.names()


def test_an_older_hybrid_folder_names_only_its_operators(machine):
    library = machine.install("RyzenAI")
    entries = {"external_data_file": "m.pb.bin", "config_entries": {"hybrid_opt_gpu_jit": "0"}}
    folder = machine.model(None, custom_ops_library="C:\\x\\onnx_custom_ops.dll", **entries)
    assert machine.generate(folder)["device"] == "NPU and GPU"
    assert ("RegisterCustomOpsLibrary_V2", TARGET.spell(library)) in machine.calls()
    assert machine.pairs("entry").items() >= {"hybrid_opt_gpu_jit": "0"}.items()
    assert machine.pairs("entry")["external_data_file"] == "m.pb.bin"


def add_ryzenai_node(path):
    """Passes the logits through a function in AMD's domain, which any runtime can inline."""
    model = onnx.load(path)
    (last,) = (node for node in model.graph.node if node.output[0] == "logits")
    last.domain, last.op_type = "com.ryzenai", "Same"
    body = [onnx.helper.make_node("Identity", ["x"], ["y"])]
    sets = list(model.opset_import)
    model.functions.append(onnx.helper.make_function(last.domain, "Same", ["x"], ["y"], body, sets))
    model.opset_import.add(domain=last.domain, version=1)
    onnx.save(model, path)


@pytest.mark.parametrize(
    ("provider", "has_node", "device"),
    [("RyzenAI", True, "NPU and GPU"), ("RyzenAI", False, "CPU"), ("VitisAI", False, "unknown")],
)
def test_amd_s_own_runtime_which_keeps_no_record(machine, provider, has_node, device):
    deployment = machine.folder / "RyzenAI/deployment"
    put_provider(deployment, provider)
    machine.put_runtime(deployment)
    machine.set(RYZEN_AI_INSTALLATION_PATH=deployment.parent, STAND_IN_VERSION="1.23.3")
    folder = machine.model(provider)
    if has_node:
        add_ryzenai_node(folder / "model.onnx")
    assert machine.generate(folder)["device"] == device


def test_vitisai_as_a_plug_in_with_ryzenai_s_operators(machine):
    library = TARGET.spell(machine.install("VitisAI"))
    operators = TARGET.spell(machine.install("RyzenAI"))
    options = {"external_ep_libray": "onnxruntime_providers_ryzenai.dll"}
    folder = machine.model("VitisAI", options | NPU_ONLY)
    assert machine.generate(folder)["device"] == "NPU"
    expected = [
        ("RegisterExecutionProviderLibrary", VITISAI, library),
        ("entry", "session.inter_op.allow_spinning", "0"),
        ("entry", "session.intra_op.allow_spinning", "0"),
        ("entry", "model_root", TARGET.spell(folder)),
        ("AppendExecutionProvider_V2", VITISAI, "NPU"),
        ("CreateEpFactories", ""),
        ("RegisterCustomOpsLibrary_V2", operators),
    ]
    assert in_order(machine.calls(), expected), machine.calls()
    assert machine.pairs("option") == NPU_ONLY


def test_vitisai_built_into_the_runtime_with_amd_s_own_files(machine):
    machine.install("VitisAI")
    file = library_file("onnxruntime_vitis_ai_custom_ops")
    operators = put_stand_in("provider", machine.libraries / file)
    config = machine.libraries / "vaip_llm.json"
    folder = machine.model("VitisAI", {"config_file": "./vaip_llm.json"}, custom_ops_library=file)
    put_stand_in("tripwire", folder / file)
    for place in config, folder / config.name:
        place.write_text("{}")
    machine.set(STAND_IN_HARDWARE="none", STAND_IN_BUILT_IN="VitisAI")
    assert machine.generate(folder)["device"] == "NPU"
    assert ("AppendExecutionProvider", "VitisAI") in machine.calls()
    assert ("RegisterCustomOpsLibrary_V2", TARGET.spell(operators)) in machine.calls()
    assert machine.pairs("option") == {"config_file": TARGET.spell(config)}
    assert "tripped" not in machine.names()


@pytest.mark.parametrize("provider", ["RyzenAI", "VitisAI"])
def test_without_an_npu(machine, provider):
    machine.install(provider)
    machine.set(STAND_IN_HARDWARE="GPU")
    assert f"the {provider} provider sees no NPU" in machine.refusal(machine.model(provider))


@pytest.mark.posix("the stand-in xrt-smi is a script")
def test_the_power_mode_goes_to_the_driver_s_tool(machine):
    machine.install("RyzenAI")
    folder, tool = machine.model("RyzenAI"), machine.libraries / "xrt-smi"
    tool.write_text('#!/bin/sh\necho "$*" >> "$STAND_IN_CALLS"\n[ "$3" != turbo ]\n')
    tool.chmod(0o755)
    machine.put_first_on_path(machine.libraries)
    for mode in "default", "powersaver", "turbo":  # the last is refused, which stops nothing
        machine.run(folder, "--pmode", mode)
    asked = [name for name in machine.names() if name.startswith("configure")]
    assert asked == ["configure --pmode powersaver", "configure --pmode turbo"]
