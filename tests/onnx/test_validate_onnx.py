"""`validate` holds an ONNX folder to its own paths and to the CPU variant."""

import json

import pytest

from support.rig import MODEL
from support.tiny import write_folder
from support.tiny_onnx import TINY, WINDOW, write_onnx


@pytest.mark.parametrize("layout", ["shared", "pipeline"])
def test_a_sound_folder_passes_and_is_compared(rig, tmp_path, layout):
    rig.install(write_onnx(tmp_path / "onnx", layout), write_folder(TINY, tmp_path / "cpu"))
    flags = ["--no-self-check", "--ctx-len", 100, "--quantize", "none", "--threads", 1]
    found = json.loads(rig.belay("validate", MODEL, "--json", *flags).stdout)
    variant = found["model"]["variants"][0]
    rows = {row["check"]: row for row in variant["checks"]}
    assert (variant["engine"], variant["device"]) == ("onnx", "CPU")
    assert {WINDOW - 1, WINDOW, WINDOW + 1} <= set(rows["lengths"]["passed_lengths"])
    assert rows["compare"]["measurements"]["kl_divergence"] < 0.01
    assert "different models" not in rows["compare"]["detail"]
