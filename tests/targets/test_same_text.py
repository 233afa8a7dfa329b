"""The target, with its best kernels, writes what this machine writes with the scalar ones."""

import json
from itertools import cycle

import numpy as np
import pytest

from support.blocks import TYPES, random_blocks
from support.program import Belay, Server
from support.target import NATIVE, TARGET
from support.tiny import MODELS, tiny_model
from support.tiny_gguf import Type, gguf_weights, write_gguf

PROMPT = "Яка столиця України? The leader climbs while the second holds the rope."
SCALAR = {"BELAY_ISA": "scalar"}
ARM_KERNELS = {"max,sve=off": "i8mm", "neoverse-n1": "dotprod", "cortex-a72": "scalar"}
CPUS = [{"QEMU_CPU": cpu} for cpu in ARM_KERNELS] if TARGET.emulator == "qemu" else [{}]


@pytest.fixture
def reference(tmp_path):
    return Belay(tmp_path / "reference", NATIVE)


@pytest.fixture(scope="module")
def every_type(tmp_path_factory):
    """A model that has a matrix of each weight type."""
    model = tiny_model("llama", hidden=256, heads=4, kv_heads=2, ffn=256, layers=2, dtype="F32")
    random, tensors = np.random.RandomState(5), gguf_weights(model)
    matrices = [key for key, values in tensors.items() if values.ndim == 2]
    assert len(matrices) > len(TYPES)
    for key, name in zip(matrices, cycle(["F32", *TYPES])):
        tensors[key] = random_blocks(tensors[key], name, random), Type[name]
    return write_gguf(model, tmp_path_factory.mktemp("every") / "type.gguf", tensors=tensors)


def replies(belay, model, log, env):
    """A greedy reply and a seeded one, each with its log-probabilities."""
    server = Server(belay, [model, "--no-self-check"], log, env)
    body = {"prompt": PROMPT, "max_tokens": 24, "logprobs": 5, "seed": 3}
    try:
        responses = [server.post("/v1/completions", body | {"temperature": t}) for t in (0, 1.2)]
    finally:
        server.stop()
    choices = [response.raise_for_status().json()["choices"][0] for response in responses]
    assert len(choices[0]["logprobs"]["tokens"]) > 8
    return choices


@pytest.fixture
def assert_same_replies(belay, reference, tmp_path):
    def compare(model, env=None):
        expected = replies(reference, model, tmp_path / "reference.log", SCALAR)
        assert replies(belay, model, tmp_path / "target.log", env) == expected

    return compare


@pytest.mark.parametrize("cpu", CPUS, ids=lambda cpu: cpu.get("QEMU_CPU", "this CPU"))
def test_every_weight_type(belay, assert_same_replies, every_type, cpu):
    if cpu:
        machine = json.loads(belay("validate", "--json", env=cpu).stdout)["machine"]
        assert machine["cpu"]["kernels"] == ARM_KERNELS[cpu["QEMU_CPU"]]
    assert_same_replies(every_type, cpu)


@pytest.mark.skipif(TARGET.emulator != "qemu", reason="only qemu can pose as another CPU")
@pytest.mark.parametrize(("wanted", "kernels"), [("", "dotprod"), ("i8mm", "i8mm")])
def test_snapdragon_x_takes_i8mm_only_when_told(belay, wanted, kernels):
    oryon = {"QEMU_CPU": "max,sve=off,midr=0x511f0011", "BELAY_ISA": wanted}
    machine = json.loads(belay("validate", "--json", env=oryon).stdout)["machine"]
    assert machine["cpu"]["kernels"] == kernels


@pytest.mark.parametrize(
    "family",
    [name if name == "phi4" else pytest.param(name, marks=pytest.mark.slow) for name in MODELS],
)
def test_each_family(assert_same_replies, tiny, family):
    assert_same_replies(tiny(family))


@pytest.mark.slow
def test_the_real_model(belay, reference, smollm):
    command = ["run", smollm, "Why is the sky blue?", "--no-self-check"]
    command += ["--temperature", 0, "--max-tokens", 24]
    expected = reference(*command, env=SCALAR).stdout
    assert len(expected.split()) > 12 and belay(*command).stdout == expected
