"""A worker's crash is named with the library that caused it."""

import json
import shutil

import pytest

from support.program import BUILD
from support.target import TARGET
from support.tiny_onnx import write_onnx

SUFFIX = ".dll" if TARGET.is_windows else ".so"
DRIVER = "QnnHtp.dll" if TARGET.is_windows else "libQnnHtp.so"
ACCESS = f"was killed by 0xC0000005 in {DRIVER} (access violation)"
SEGV = f"was killed by SIGSEGV in {DRIVER}"
EXIT = "exited with status 7"
ON_WINDOWS = {
    "write": ACCESS,
    "copy": ACCESS,
    "thread": ACCESS,
    "filter": ACCESS,
    "abort": f"was killed by 0x40000015 in {DRIVER} (abort)",
    "recurse": f"was killed by 0xC00000FD in {DRIVER} (stack overflow)",
    "throw": f"was killed by 0xE06D7363 in {DRIVER} (C++ exception)",
    "exit": EXIT,
    "survive": EXIT,
}
ON_LINUX = {
    "write": SEGV,
    "copy": SEGV,
    "thread": SEGV,
    "recurse": SEGV,
    "abort": f"was killed by SIGABRT in {DRIVER}",
    "exit": EXIT,
}
ENDS = ON_WINDOWS if TARGET.is_windows else ON_LINUX


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_onnx(tmp_path_factory.mktemp("onnx") / "model")


@pytest.mark.parametrize("how", ENDS)
def test_fault_names_the_cause_and_the_library(belay, folder, tmp_path, how):
    library = shutil.copy(BUILD / f"tests/stand_ins/libfaulty_driver{SUFFIX}", tmp_path / DRIVER)
    env = {"BELAY_ORT_LIBRARY": TARGET.spell(library), "FAULTY_DRIVER": how}
    result = belay("run", folder, "Hi", "--no-self-check", env=env, check=False)
    assert result.returncode == 1 and ENDS[how] in result.stderr
    first = json.loads((belay.home / "faults.jsonl").read_text().splitlines()[0])
    assert first["fault"] == "crash" and first["message"].endswith(ENDS[how])
