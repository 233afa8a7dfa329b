"""The system whose programs are tested: this one, or the one that BELAY_TARGET names."""

import os
import platform
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

if os.name == "nt":
    import psutil

ROOT = Path(__file__).resolve().parents[2]
KILL = signal.SIGTERM if os.name == "nt" else signal.SIGKILL  # what cannot be caught


def _state_and_parent(pid):
    state, parent = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[:2]
    return state, int(parent)


def is_running(pid):
    if os.name == "nt":
        return psutil.pid_exists(pid)
    try:
        return _state_and_parent(pid)[0] not in b"ZX"
    except OSError:
        return False


class Native:
    name = "native"
    emulator = None
    is_windows = os.name == "nt"
    architecture = platform.machine().lower().replace("amd64", "x64")  # as the system calls it

    def __init__(self, build):
        self.build = Path(build).resolve()

    def file(self, path):
        """The file of the program that was built as `path`."""
        file = Path(f"{path}.exe") if self.is_windows and path.suffix != ".exe" else path
        if not file.exists():
            raise FileNotFoundError(f"{file} is not built; see docs/testing.md")
        return file

    def program(self, path):
        """What Python starts, to run that program."""
        return self.file(path)

    def spell(self, path):
        """An absolute path, as the target's own programs would write it."""
        return str(path)

    def child_pids(self, parent):
        """The children of a process that have not ended, by the ids that Python can signal."""
        if os.name == "nt":
            return [p.pid for p in psutil.Process(parent).children() if p.name() != "conhost.exe"]
        found = []
        for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
            with suppress(OSError):
                if self._is_child(pid, parent) and is_running(pid):
                    found.append(pid)
        return found

    def _is_child(self, pid, parent):
        return _state_and_parent(pid)[1] == parent

    @contextmanager
    def ready(self):
        yield


class Emulated(Native):
    def __init__(self):
        super().__init__(ROOT / "build" / self.name)

    def program(self, path):
        link = Path(f"{self.file(path)}.emulated")  # see scripts/cross/emulator.sh
        with suppress(FileExistsError):
            link.symlink_to(self.build / "emulator")
        return link

    @contextmanager
    def ready(self):
        emulate = [ROOT / "scripts/emulate", self.name, "version"]
        with TemporaryFile("w+") as log:  # wine's services may outlive us, and must hold no pipe
            done = subprocess.run(emulate, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            log.seek(0)
            assert done.returncode == 0, log.read()
        yield


class Qemu(Emulated):
    name = "linux-arm64"
    emulator = "qemu"
    architecture = "aarch64"


class Wine(Emulated):
    name = "windows-x64"
    emulator = "wine"
    is_windows = True
    architecture = "x64"
    _SERVICES = b"c:\\windows\\", b"/usr/lib/wine/"

    def spell(self, path):
        return "Z:" + str(path).replace("/", "\\")

    def _is_child(self, pid, parent):
        """Grandchildren count too, but not wine's own services."""
        return (
            pid != parent
            and b"FIRST_WINE_PID=%d\0" % parent in Path(f"/proc/{pid}/environ").read_bytes()
            and not Path(f"/proc/{pid}/cmdline").read_bytes().lower().startswith(self._SERVICES)
        )

    @contextmanager
    def ready(self):
        """Keeps wine's services running. Started by a test, they would hold its pipes open."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with super().ready(), subprocess.Popen([self.build / "emulator", "cmd"], **pipes) as shell:
            shell.stdout.read(1)
            yield
            shell.kill()  # only its starter: the shell itself ends with its input


def _chosen():
    name = os.environ.get("BELAY_TARGET")
    targets = {target.name: target for target in (Qemu, Wine)}
    if name and name not in targets:
        raise ValueError(f"BELAY_TARGET is {name}, and must be {' or '.join(targets)}")
    return targets[name]() if name else NATIVE


NATIVE = Native(os.environ.get("BELAY_BUILD") or ROOT / "build")
TARGET = _chosen()
