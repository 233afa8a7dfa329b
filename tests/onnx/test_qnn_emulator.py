"""A quantized pipeline, compiled for Qualcomm's NPU, runs on the emulator in its x86 package."""

import platform

import pytest

from support import exports
from support.exports_oracle import Trial, unsplit
from support.exports_tools import QNN_PLUGIN, installed
from support.rig import UNCHECKED, Rig, attempt, faults_of, served_by, variants_of

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 has the emulator"),
]

# Activations are rounded to 16 bits, and the CPU rounds them again to 8 for its products.
TOLERANCE = 0.1
EDGES = [1, 4, 30, 63, 64, 65, 129]


@pytest.fixture(autouse=True)
def _plugin(monkeypatch):
    monkeypatch.setenv("BELAY_PROVIDER_PATH", str(installed(QNN_PLUGIN)))


def run_through(rig, folder):
    """Returns the device that Belay reports, and the replies."""
    rig.install(folder)
    trial = Trial(rig.serve(*UNCHECKED), unsplit(exports.small_source()))
    trial.cold(EDGES)
    trial.turns_and_rewinds([61])
    trial.last_slot(exports.SMALL.context)
    assert trial.errors().max() < TOLERANCE
    return variants_of(trial.server)[0]["device"], trial.sequences()


def test_emulator_agrees_with_the_cpu(tmp_path):
    with Rig(tmp_path / "compiled") as rig:
        device, emulated = run_through(rig, exports.small_compiled())
    assert device == "emulator"
    with Rig(tmp_path / "quantized") as rig:
        assert run_through(rig, exports.small_quantized()) == ("CPU", emulated)


def test_cpu_variant_answers_when_the_emulator_crashes_in_loading(rig):
    """Stages that share a binary, as Foundry's do, crash it. They do so without Belay too."""
    source = exports.small_source()
    rig.install(exports.small_compiled("shared"), source)
    server, oracle = rig.serve(*UNCHECKED, "--quantize", "none"), unsplit(source)
    prompt = oracle.prose(30)
    reply = attempt(server, "/v1/completions", prompt, max_tokens=1, top=1, temperature=0)
    assert set(faults_of(reply, "variant", "fault", "phase")) == {(1, "crash", "load")}
    assert served_by(reply) == [(2, 1)]
    assert oracle.ids[bytes(reply.logprobs[0]["bytes"])] == oracle.logprobs(prompt, 1).argmax()
