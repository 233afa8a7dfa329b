import pytest

from support.rig import Rig
from support.target import TARGET
from support.tiny_onnx import ort_library


@pytest.fixture(autouse=True)
def _onnx_runtime(monkeypatch):
    if TARGET.emulator:
        pytest.skip(f"the installed ONNX Runtime is not for {TARGET.name}")
    monkeypatch.setenv("BELAY_ORT_LIBRARY", str(ort_library()))


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path) as made:
        yield made
