"""What the tests of Windows share."""

import os
import re
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from threading import Thread

from support import downloads
from support.program import DRIVER_BUILD, built, wait_until
from support.target import TARGET
from support.tiny_vocabulary import CHAT_TEMPLATE

CTRL_C, CTRL_D = "\x03", "\x04"
QUESTION = "Яка столиця України?"

# A message that ends in "?" is refused, with an error that tells what the template was given.
TELLING_TEMPLATE = (
    "{% if messages[-1].content.endswith('?') %}"
    "{{ raise_exception('<<' ~ messages[-1].content ~ '>>') }}"
    "{% endif %}" + CHAT_TEMPLATE
)


def onnx_runtime_dll():
    """Microsoft's, of the version that Python has."""
    if not TARGET.emulator:
        import onnxruntime

        return Path(onnxruntime.__file__).parent / "capi/onnxruntime.dll"
    release = version("onnxruntime")

    def unpack(folder):
        wanted = "--no-deps --only-binary :all: --platform win_amd64 --python-version 3.12"
        pip = [sys.executable, "-m", "pip", "download", "--quiet", *wanted.split()]
        subprocess.run([*pip, "--dest", folder.parent, f"onnxruntime=={release}"], check=True)
        with zipfile.ZipFile(next(folder.parent.glob("*.whl"))) as wheel:
            wheel.extractall(folder, [name for name in wheel.namelist() if name.endswith(".dll")])

    wheel = downloads.cached(f"onnxruntime-{release}-win_amd64", unpack)
    return wheel / "onnxruntime/capi/onnxruntime.dll"


def _own_spelling(belay):
    return TARGET.spell(str(belay.path).removesuffix(".emulated"))


def move_folder(belay, variable, folder):
    """Sets one of the system's variables for `belay`. Wine would overwrite one from outside."""
    helper = built(DRIVER_BUILD / "tests/with_variable_windows")
    command = [str(helper), variable, TARGET.spell(folder), _own_spelling(belay)]
    belay.command = lambda *args: [*command, *map(str, args)]


@contextmanager
def held(path, how="alone"):
    """Another process has the file open, and lets others do nothing or only `reading`."""
    command = [built(DRIVER_BUILD / "tests/hold_file_windows"), TARGET.spell(path), how]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline().strip() == b"ready"
        yield


class Console:
    """Belay on a console of its own."""

    _CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\][^\a]*\a|\s")

    def __init__(self, belay, *args, env=None):
        program = _own_spelling(belay)
        self.process = subprocess.Popen(
            [built(DRIVER_BUILD / "tests/terminal_windows"), program, *map(str, args)],
            env=belay.environment(env),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._shown, self._read = b"", 0
        Thread(target=self._watch, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        print(self._shown)  # pytest shows this if the test failed
        self.process.stdin.close()
        try:
            self.process.wait(30)
        finally:
            self.process.kill()

    def _watch(self):
        while more := os.read(self.process.stdout.fileno(), 65536):
            self._shown += more

    def type(self, keys):
        self.process.stdin.write(keys.encode())
        self.process.stdin.flush()

    def expect(self, text):
        """Returns what came before it. Spaces do not count: a console may draw them as moves."""
        wanted = "".join(text.split())

        def unread():
            return self._CONTROL.sub("", self._shown.decode(errors="ignore"))[self._read :]

        wait_until(lambda: wanted in unread() or "[exit" in unread(), repr(text))
        assert wanted in unread()
        before = unread().partition(wanted)[0]
        self._read += len(before) + len(wanted)
        return before
