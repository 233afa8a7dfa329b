"""Models generate through Intel's real OpenVINO provider, on its CPU device."""

import json
import platform
import shutil
from pathlib import Path

import pytest

from support import exports
from support.exports_oracle import Trial, linked_copy, unsplit
from support.exports_tools import OPENVINO_PLUGIN, installed
from support.providers import ask_for
from support.rig import UNCHECKED, variants_of
from support.tiny import write_folder
from support.tiny_onnx import TINY, edit_config, write_onnx

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="Intel builds only for x86"),
]

TOLERANCE = 1e-3
EDGES = [1, 4, 30, 63, 64, 65]
# By default OpenVINO keeps its cache in 8 bits, and computes in 16 where the processor can.
FLOAT32 = {"CPU": {"KV_CACHE_PRECISION": "f32", "INFERENCE_PRECISION_HINT": "f32"}}


@pytest.fixture(autouse=True)
def _plugin(monkeypatch):
    """It offers its CPU device only on Intel's processors, so qemu plays one elsewhere."""
    monkeypatch.setenv("BELAY_PROVIDER_PATH", str(installed(OPENVINO_PLUGIN)))
    if "GenuineIntel" not in Path("/proc/cpuinfo").read_text():
        if not shutil.which("qemu-x86_64"):
            pytest.skip("neither an Intel processor nor qemu-x86_64 is here")
        monkeypatch.setenv("BELAY_LAUNCHER", "qemu-x86_64")
        monkeypatch.setenv("QEMU_CPU", "Haswell")


def assert_sound(trial):
    assert trial.errors().max() < TOLERANCE
    assert variants_of(trial.server)[0]["device"] == "CPU"
    # The runtime's own provider would give the same answers.
    worker = variants_of(trial.server)[0]["pid"]
    assert "openvino_intel_cpu_plugin" in Path(f"/proc/{worker}/maps").read_text()


def test_stateful_form(rig):
    source = exports.small_source()
    setting = "model.decoder.session_options.provider_options.0.OpenVINO.load_config"
    folder = linked_copy(exports.stateful(source), rig.folder / "stateful")
    rig.install(edit_config(folder, {setting: json.dumps(FLOAT32)}))
    trial = Trial(rig.serve(*UNCHECKED), unsplit(source))
    trial.cold(EDGES)
    trial.turns_and_rewinds([4, 61])
    trial.last_slot(exports.SMALL.context)
    assert_sound(trial)


def test_plain_decoder(rig):
    options = {"device_type": "CPU", "load_config": json.dumps(FLOAT32)}
    rig.install(ask_for(write_onnx(rig.folder / "plain", "concat"), "OpenVINO", options))
    trial = Trial(rig.serve(*UNCHECKED), unsplit(write_folder(TINY, rig.folder / "source")))
    trial.cold(EDGES)
    trial.turns_and_rewinds([4])
    assert_sound(trial)
