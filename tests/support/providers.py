"""The stand-in libraries of tests/stand_ins, under the names that their makers give them."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

from support.program import DRIVER_BUILD, built
from support.rig import attempt, faults_of, variants_of
from support.target import TARGET
from support.tiny_onnx import Oracle, edit_config, ort_library, write_onnx
from support.windows import onnx_runtime_dll

IS_ARM = TARGET.name == "linux-arm64" or platform.machine().lower() in ("aarch64", "arm64")
TARGET_NAME = f"{'windows' if TARGET.is_windows else 'linux'}-{'arm64' if IS_ARM else 'x64'}"
STEMS = {
    "QNN": ["onnxruntime_providers_qnn", "QnnHtp", "QnnGpu"],
    "RyzenAI": ["onnxruntime_providers_ryzenai"],
    "VitisAI": ["onnxruntime_providers_vitisai"],
    "OpenVINO": ["onnxruntime_providers_openvino_plugin"],
}


def library_file(stem):
    return f"{stem}.dll" if TARGET.is_windows else f"lib{stem}.so"


def put_stand_in(name, path):
    """Copies what was built from tests/stand_ins/libNAME.c."""
    path.parent.mkdir(parents=True, exist_ok=True)
    suffix = "dll" if TARGET.is_windows else "so"
    shutil.copy(TARGET.build / "tests/stand_ins" / f"lib{name}.{suffix}", path)
    return path


def put_provider(folder, provider):
    """Returns the path of the provider's own library."""
    paths = [put_stand_in("provider", folder / library_file(stem)) for stem in STEMS[provider]]
    return paths[0]


def crashing_provider(folder, provider="QNN"):
    """The environment in which the real runtime crashes while it loads this provider."""
    put_provider(folder, provider)
    return {"BELAY_PROVIDER_PATH": TARGET.spell(folder), "STAND_IN_PROVIDER": "crash"}


def ask_for(folder, provider, options=None, stages=(), **session_options):
    """Makes the decoder, or these stages of a pipeline, name a provider."""
    owners = [f"model.decoder.pipeline.0.{stage}" for stage in stages] or ["model.decoder"]
    asked = {"provider_options": [{provider: options or {}}] if provider else []} | session_options
    return edit_config(folder, {f"{owner}.session_options": asked for owner in owners})


class Machine:
    """A computer with an NPU, played by the stand-in runtime."""

    PROMPT = (5, 17, 200, 31, 9)

    def __init__(self, rig, monkeypatch):
        self.rig, self.folder, self._monkeypatch = rig, rig.folder, monkeypatch
        self.libraries = self.folder / "libraries"
        self.packages = rig.belay.home / "runtimes/v1" / TARGET_NAME
        self._calls = self.folder / "calls"
        self.real_runtime = onnx_runtime_dll() if TARGET.is_windows else ort_library()
        self.set(STAND_IN_CALLS=self._calls, STAND_IN_REAL_RUNTIME=self.real_runtime)

    def set(self, **variables):
        for name, value in variables.items():
            if value is None:
                self._monkeypatch.delenv(name, raising=False)
            else:
                self._monkeypatch.setenv(
                    name, TARGET.spell(value) if isinstance(value, Path) else value
                )

    def put_first_on_path(self, folder):
        self.set(PATH=f"{folder}{os.pathsep}{os.environ['PATH']}")

    def put_runtime(self, folder):
        return put_stand_in("runtime", folder / library_file("onnxruntime"))

    def install(self, provider):
        """Puts the runtime and a provider where the settings say. Returns the provider's path."""
        self.set(BELAY_ORT_LIBRARY=self.put_runtime(self.libraries))
        return put_provider(self.libraries, provider)

    def model(self, provider, options=None, layout="shared", **session_options):
        stages = ["context", "iterator"] if layout == "pipeline" else ()
        folder = write_onnx(self.folder / "model", layout)
        return ask_for(folder, provider, options, stages, **session_options)

    def generate(self, folder, *flags, tolerance=1e-4):
        """Holds a reply to the unsplit model's, and returns what /api/ps says of the variant."""
        self.rig.install(folder)
        server = self.rig.serve("--no-self-check", *flags)
        settings = {"max_tokens": 4, "top": 1, "options": {"temperature": 0}}
        reply = attempt(server, "/v1/completions", self.PROMPT, **settings)
        assert reply.status == 200 and not faults_of(reply), reply.last
        oracle = Oracle()
        rows = oracle.logprobs([*self.PROMPT, *oracle.greedy(self.PROMPT, 3)])[-4:]
        found = [entry["logprob"] for entry in reply.logprobs]
        assert found == pytest.approx(rows.max(axis=-1), abs=tolerance)
        (variant,) = variants_of(server)
        return variant

    def run(self, folder, *flags, check=True):
        """One short reply."""
        words = ["run", folder, "Hi", "--max-tokens", 1, "--no-self-check", *flags]
        return self.rig.belay(*words, check=check)

    def load_and_close(self, folder):
        """A worker is usually killed, and so never gets to its last calls."""
        subprocess.run([built(DRIVER_BUILD / "tests/load_and_close"), folder], check=True)

    def refusal(self, folder):
        result = self.run(folder, check=False)
        assert (result.returncode, result.stdout) == (1, "")
        return result.stderr

    def calls(self):
        """Each is a function's name and its arguments."""
        text = self._calls.read_text(encoding="utf-8") if self._calls.exists() else ""
        return [tuple(line.split("\t")) for line in text.splitlines()]

    def names(self):
        return [call[0] for call in self.calls()]

    def pairs(self, kind):
        """What was given as an "option", "entry", "run entry" or "dynamic option"."""
        return dict(call[1:] for call in self.calls() if call[0] == kind)

    def forget_calls(self):
        self._calls.unlink(missing_ok=True)
