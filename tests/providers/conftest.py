import pytest

from support.providers import Machine
from support.rig import Rig
from support.target import TARGET

PLACES = [
    "BELAY_ORT_LIBRARY",
    "BELAY_PROVIDER_PATH",
    "CONDA_PREFIX",
    "RYZENAI_EP_PATH",
    "RYZEN_AI_INSTALLATION_PATH",
    "VIRTUAL_ENV",
]


@pytest.fixture(autouse=True)
def _nothing_installed(monkeypatch):
    for name in PLACES:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    if TARGET.emulator == "qemu":
        pytest.skip(f"the installed ONNX Runtime is not for {TARGET.name}")
    with Rig(tmp_path.resolve()) as rig:
        yield Machine(rig, monkeypatch)
