"""The system whose programs are tested: this one, or the one that BELAY_TARGET names."""

import os
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[2]


class Native:
    name = "native"
    emulator = None
    is_windows = os.name == "nt"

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
            import psutil

            return [p.pid for p in psutil.Process(parent).children() if p.name() != "conhost.exe"]
        found = []
        for process in (Path("/proc", pid) for pid in os.listdir("/proc") if pid.isdigit()):
            with suppress(OSError):
                state, ppid = (process / "stat").read_bytes().rpartition(b")")[2].split()[:2]
                if state != b"Z" and self._is_child(process, int(ppid), parent):
                    found.append(int(process.name))
        return found

    def _is_child(self, process, ppid, parent):
        return ppid == parent

    @contextmanager
    def ready(self):
        yield


class Emulated(Native):
    def __init__(self):
        super().__init__(_ROOT / "build" / self.name)

    def program(self, path):
        link = Path(f"{self.file(path)}.emulated")  # see scripts/cross/emulator.sh
        with suppress(FileExistsError):
            link.symlink_to(self.build / "emulator")
        return link

    @contextmanager
    def ready(self):
        emulate = [_ROOT / "scripts/emulate", self.name, "version"]
        subprocess.run(emulate, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)
        yield


class Qemu(Emulated):
    name = "linux-arm64"
    emulator = "qemu"


class Wine(Emulated):
    name = "windows-x64"
    emulator = "wine"
    is_windows = True
    _SERVICES = b"c:\\windows\\", b"/usr/lib/wine/"

    def spell(self, path):
        return "Z:" + str(path).replace("/", "\\")

    def _is_child(self, process, ppid, parent):
        """Grandchildren count too, but not wine's own services."""
        return (
            int(process.name) != parent
            and b"FIRST_WINE_PID=%d\0" % parent in (process / "environ").read_bytes()
            and not (process / "cmdline").read_bytes().lower().startswith(self._SERVICES)
        )

    @contextmanager
    def ready(self):
        """Keeps wine's services running. Started by a test, they would hold its pipes open."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with super().ready(), subprocess.Popen([self.build / "emulator", "cmd"], **pipes) as shell:
            shell.stdout.read(1)
            yield


def _chosen():
    name = os.environ.get("BELAY_TARGET")
    targets = {target.name: target for target in (Qemu, Wine)}
    if name and name not in targets:
        raise ValueError(f"BELAY_TARGET is {name}, and must be {' or '.join(targets)}")
    return targets[name]() if name else NATIVE


NATIVE = Native(os.environ.get("BELAY_BUILD") or _ROOT / "build")
TARGET = _chosen()
