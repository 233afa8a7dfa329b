"""What Qualcomm's, Intel's and the CPU's sessions are given, and where they are said to run."""

import json

import pytest

from support.providers import IS_ARM, library_file, put_stand_in
from support.target import TARGET
from support.tiny_onnx import edit_config

FOUNDRY = {
    "backend_path": "QnnHtp.dll",
    "htp_performance_mode": "high_performance",
    "htp_graph_finalization_optimization_mode": "3",
    "soc_model": "60",
}


def test_a_pipeline_s_middle_stages_share_one_qnn(machine):
    machine.install("QNN")
    folder = machine.model("qnn", FOUNDRY | {"soc_model": 60.0}, "pipeline", intra_op_num_threads=1)
    assert machine.generate(folder)["device"] == "NPU"
    backend = TARGET.spell(machine.libraries / library_file("QnnHtp"))
    assert machine.pairs("option") == FOUNDRY | {"backend_path": backend}
    assert machine.names().count("RegisterExecutionProviderLibrary") == 1
    assert machine.calls().count(("AppendExecutionProvider_V2", "QNNExecutionProvider", "NPU")) == 2
    assert machine.calls().count(("entry", "ep.share_ep_contexts", "1")) == 2
    assert machine.calls().count(("SetIntraOpNumThreads", "1")) >= 2


@pytest.mark.parametrize(
    ("provider", "options", "hardware", "leaves", "device"),
    [
        ("QNN", {}, "NPU", "all", "CPU"),
        ("QNN", {}, "NPU", "MatMul", "CPU"),
        ("QNN", {}, "NPU", "one MatMul", "NPU and CPU"),
        ("QNN", {"backend_path": "QnnGpu.dll"}, "GPU,NPU", "", "GPU"),
        ("QNN", {}, "CPU", "", "NPU" if IS_ARM else "emulator"),
        ("OpenVINOExecutionProvider", {"device_type": "AUTO:NPU,GPU"}, "CPU,GPU", "", "GPU"),
        ("OpenVINO", {}, "CPU,NPU", "", "CPU"),
    ],
)
def test_the_device_is_where_the_nodes_landed(machine, provider, options, hardware, leaves, device):
    machine.install(provider.removesuffix("ExecutionProvider"))
    machine.set(STAND_IN_HARDWARE=hardware, STAND_IN_LEAVES=leaves or None)
    assert machine.generate(machine.model(provider, options))["device"] == device


def test_qnn_s_power_modes(machine):
    machine.install("QNN")
    folder = machine.model("QNN", FOUNDRY)
    edit_config(folder, {"model.decoder.run_options": {"qnn.htp_perf_mode": "burst"}})
    modes = {
        "default": "high_performance",  # the folder's
        "powersaver": "power_saver",
        "balanced": "balanced",
        "performance": "sustained_high_performance",
        "turbo": "burst",
    }
    for mode, setting in modes.items():
        machine.forget_calls()
        machine.run(folder, "--pmode", mode)
        assert machine.pairs("option")["htp_performance_mode"] == setting
        assert bool(machine.pairs("run entry")) == (mode == "default")


@pytest.mark.parametrize(
    ("mode", "turbo", "dynamic"),
    [("powersaver", "NO", {"ep.dynamic.workload_type": "Efficient"}), ("turbo", "YES", {})],
)
def test_openvino_s_properties_and_power_modes(machine, mode, turbo, dynamic):
    machine.install("OpenVINO")
    kept = {"MAX_PROMPT_LEN": "512", "NPUW_LLM_GENERATE_HINT": "BEST_PERF"}
    given = {"NPU": kept | {"CACHE_DIR": "here"}, "GPU": {"CONFIG_FILE": "kernels.xml"}}
    options = {"device_type": "NPU", "load_config": json.dumps(given)}
    machine.run(machine.model("OpenVINO", options), "--pmode", mode)
    assert ("AppendExecutionProvider_V2", "OpenVINOExecutionProvider", "NPU") in machine.calls()
    assert list(machine.pairs("option")) == ["load_config"]
    properties = json.loads(machine.pairs("option")["load_config"])
    assert properties["NPU"].pop("CACHE_DIR").endswith("home/compiled/v1")
    assert properties == {"NPU": kept | {"NPU_TURBO": turbo}, "GPU": {}}
    assert machine.pairs("dynamic option") == dynamic


def test_openvino_built_into_intel_s_runtime_is_told_its_device(machine):
    machine.install("QNN")
    put_stand_in("tripwire", machine.libraries / library_file("onnxruntime_providers_openvino"))
    machine.set(STAND_IN_BUILT_IN="OpenVINO")
    assert machine.generate(machine.model("OpenVINO", {"device_type": "NPU"}))["device"] == "NPU"
    assert machine.pairs("option")["device_type"] == "NPU"
    assert not {"RegisterExecutionProviderLibrary", "tripped"} & {*machine.names()}


def test_threads_follow_the_flag_and_the_power_mode(machine):
    machine.install("QNN")
    cores = json.loads(machine.rig.belay("validate", "--json").stdout)["machine"]["cpu"]["cores"]
    folder = machine.model(None, intra_op_num_threads=9999)
    machine.run(folder, "--threads", 3)
    machine.run(folder, "--pmode", "powersaver")
    counts = [int(call[1]) for call in machine.calls() if call[0] == "SetIntraOpNumThreads"]
    assert counts == [3, -(-cores // 4)]


@pytest.mark.parametrize("provider", [None, "QNN", "OpenVINO", "RyzenAI", "VitisAI"])
def test_a_folder_names_no_code_and_no_file_outside_itself(machine, provider, monkeypatch):
    machine.install(provider or "QNN")
    machine.set(STAND_IN_HARDWARE="CPU,NPU")
    folder, outside = machine.folder / "model", TARGET.spell(machine.folder / "outside")
    for stem in "onnxruntime", "QnnHtp", f"onnxruntime_providers_{provider}".lower():
        put_stand_in("tripwire", folder / library_file(stem))
    trap = TARGET.spell(put_stand_in("tripwire", folder / library_file("trap")))
    options = {
        "backend_path": trap,
        "external_ep_libray": trap,
        "op_packages": f"Op:{trap}:Provider",
        "qnn_saver_path": "trap",
        "config_file": "trap.json",
        "profiling_file_path": outside,
        "external_data_file": "../outside",
        "external_data_blob": "trap",
        "cache_dir": outside,
    }
    entries = {
        "custom_ops_library": trap,
        "ep.qnnexecutionprovider.backend_path": trap,
        "ep.context_enable": "1",
        "ep.context_file_path": outside,
        "enable_profiling": outside,
        "session.optimized_model_filepath": outside,
        "config_entries": {"ep.qnnexecutionprovider.op_packages": "trap"},
    }
    if provider == "QNN":
        options["htp_unheard_of"] = trap
    elif provider == "OpenVINO":
        options["load_config"] = json.dumps({"CPU": {"X": {"WEIGHTS_PATH": "trap"}, "Y": outside}})
    elif provider:
        del options["qnn_saver_path"]  # which means nothing to AMD
    machine.model(provider, options, **entries)
    monkeypatch.chdir(folder)
    machine.set(LD_LIBRARY_PATH=":.")
    machine.run(folder)
    given = [call for call in machine.calls() if call[0] != "CreateSession"]
    for word in "tripped", "trap", "outside", "context_enable":
        assert word not in str(given).replace(machine.folder.name, "")
    assert not list(machine.folder.glob("outside*"))


def test_an_operator_from_the_folder_s_own_library_is_refused_by_name(machine):
    machine.set(BELAY_ORT_LIBRARY=machine.real_runtime)
    folder = machine.model(None, custom_ops_library="libmine.so")
    graph = folder / "model.onnx"
    graph.write_bytes(graph.read_bytes().replace(b"GroupQueryAttention", b"AnOperatorOfMyOwn__"))
    assert "libmine.so, but Belay loads no library that a folder names" in machine.refusal(folder)


@pytest.mark.parametrize(
    ("provider", "options", "variables", "message"),
    [
        ("cuda", {}, {}, 'made for the provider "cuda"'),
        ("QNN", {}, {}, "not installed; run `belay setup qnn`"),
        ("OpenVINO", {"device_type": "NPU"}, {"STAND_IN_HARDWARE": "CPU"}, "sees no NPU"),
        ("OpenVINO", {}, {}, "runs only on Intel's processors"),
        ("OpenVINO", {"device_type": "NPU", "load_config": "a.json"}, {}, "must be a JSON object"),
        ("OpenVINO", {}, {"STAND_IN_PROVIDER": "refuse"}, "the driver is too old"),
        ("OpenVINO", {}, {"STAND_IN_VERSION": "1.22.1"}, "1.22.1, and Belay needs 1.23 or later"),
        (None, {}, {"BELAY_ORT_LIBRARY": "absent"}, "names absent, which does not exist"),
    ],
)
def test_what_cannot_work_is_refused_at_once(machine, provider, options, variables, message):
    machine.install("OpenVINO")
    machine.set(**variables)
    assert message in machine.refusal(machine.model(provider, options))
    assert machine.names().count("OrtGetApiBase") <= 1


def test_a_damaged_graph_is_not_tried_again(machine):
    machine.install("QNN")
    folder = machine.model("QNN")
    (folder / "model.onnx").write_bytes((folder / "model.onnx").read_bytes()[:1000])
    assert "download the model again" in machine.refusal(folder)
    assert machine.names().count("CreateSession") == 1
