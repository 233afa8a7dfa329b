import pytest

from support.rig import Rig
from support.tiny_onnx import ort_library


@pytest.fixture(autouse=True)
def _onnx_runtime(monkeypatch):
    monkeypatch.setenv("BELAY_ORT_LIBRARY", str(ort_library()))


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path) as made:
        yield made
