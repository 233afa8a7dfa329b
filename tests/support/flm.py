"""Drives the stand-in for FastFlowLM. tests/stand_ins/flm.c lists what its script can say."""

import json
import os

from support.program import BUILD
from support.target import TARGET

VARIANT = "flm:llama3.2:1b"


class Flm:
    """A program that runs with `env` finds the stand-in in its PATH."""

    def __init__(self, folder):
        self._script = folder / "flm.json"
        self._log = folder / "flm.jsonl"
        programs = TARGET.spell(TARGET.file(BUILD / "tests/stand_ins/flm").parent)
        self.env = {"FLM_STAND_IN": TARGET.spell(self._script)}
        if TARGET.emulator == "wine":
            self.env["WINEPATH"] = programs
        else:
            self.env["PATH"] = programs + os.pathsep + os.environ["PATH"]
        self.script()

    def script(self, **script):
        """Holds from its next command or request on."""
        draft = self._script.with_suffix(".new")
        draft.write_text(json.dumps({"log": TARGET.spell(self._log), **script}))
        draft.replace(self._script)

    def entries(self, kind):
        """Of its log, where each has a "pid" and a "command", a "request" or a "gone_after"."""
        lines = self._log.read_bytes().split(b"\n")[:-1] if self._log.exists() else []
        return [entry for entry in map(json.loads, lines) if kind in entry]

    def servers(self):
        return [entry for entry in self.entries("command") if entry["command"][0] == "serve"]

    def requests(self):
        return [entry["request"] for entry in self.entries("request")]
