"""The scripts, run on a copy with stand-ins for the package manager, CMake and belay."""

import os
import shutil
import subprocess
import sys

import pytest

from support.program import ROOT

REAL_TOOLS = ["bash", "env", "cat", "dirname", "getconf", "mkdir", "realpath", "sort"]
FAKE_BELAY = """
case $1 in
list) echo "[$INSTALLED]" ;;
pull) echo "pull $2" >>"$CALLS"; echo progress; [[ $2 == "$SERVED" ]] ;;
*) echo "$PWD"; printf '[%s]' "$@"; cat; exit 7 ;;
esac
"""


class Machine:
    """A machine with a built Belay, whose PATH holds only what a test puts there."""

    def __init__(self, folder):
        self.folder, self.calls = folder, folder / "calls"
        self.belay = folder / "a clone/build/belay"
        shutil.copytree(ROOT / "scripts", folder / "a clone/scripts")
        self.calls.touch()
        self.program(self.belay, FAKE_BELAY)
        for name in "cmake", "ninja", "cc":
            self.program(name, "echo chatter; cat")
        self.program("pkg-config", '[[ " $MISSING " != *" $2 "* ]]')
        self.program("sudo", 'exec "$@"')
        for name in REAL_TOOLS:
            (folder / "bin" / name).symlink_to(shutil.which(name))

    def program(self, name, body):
        path = self.folder / "bin" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!{shutil.which('bash')}\n{body}\n")
        path.chmod(0o755)

    def run(self, script, *args, **env):
        return subprocess.run(
            [self.folder / "a clone/scripts" / script, *args],
            env={"PATH": self.folder / "bin", "CALLS": self.calls, **env},
            cwd=self.folder,
            input="typed",
            capture_output=True,
            text=True,
            timeout=60,
        )


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path.resolve())


def test_run_leaves_folder_arguments_input_output_and_status_to_belay(machine):
    result = machine.run("run", "tokenize", "two words", "")
    assert result.stdout == f"{machine.folder}\n[tokenize][two words][]typed"
    assert result.returncode == 7
    assert result.stderr.endswith(f"belay is at {machine.belay}\n")


def test_a_failed_build_runs_nothing(machine):
    machine.program("cmake", "exit 1")
    result = machine.run("run", "version")
    assert (result.returncode, result.stdout) == (1, "")


def test_run_takes_the_best_model_that_it_can_pull(machine):
    result = machine.run("run", SERVED="smollm2:360m")
    pulls = machine.calls.read_text().splitlines()
    assert (pulls[0], pulls[-1]) == ("pull qwen3:0.6b", "pull smollm2:360m")
    assert "Chatting with smollm2:360m" in result.stderr
    assert result.stdout == f"{machine.folder}\n[run][smollm2:360m]typed"


def test_run_pulls_nothing_if_a_model_is_installed(machine):
    result = machine.run("run", INSTALLED='{"name": "smollm2:135m"}')
    assert machine.calls.read_text() == ""
    assert "[run][smollm2:135m]" in result.stdout


def test_run_says_so_if_no_model_can_be_pulled(machine):
    result = machine.run("run")
    assert (result.returncode, result.stdout) == (1, "")
    assert "no model could be pulled" in result.stderr


MANAGERS = {
    "apt-get": "libjansson-dev libuv1-dev",
    "dnf": "jansson-devel libuv-devel",
    "pacman": "jansson libuv",
    "zypper": "libjansson-devel libuv-devel",
}


@pytest.mark.parametrize(("manager", "packages"), MANAGERS.items())
def test_missing_packages_are_announced_then_installed(machine, manager, packages):
    machine.program(manager, f'echo "called {manager} $*"')
    result = machine.run("build", MISSING="libuv jansson")
    assert result.returncode == 0, result.stderr
    way = "as root" if os.geteuid() == 0 else "through sudo"
    announcement, *lines = result.stderr.splitlines()
    assert announcement == f"Installing {way}: {packages}"
    assert any(line.startswith(f"called {manager}") and line.endswith(packages) for line in lines)
    assert "called" not in machine.run("build").stderr


@pytest.mark.parametrize(
    ("manager", "packages"), [*MANAGERS.items(), ("other", MANAGERS["apt-get"])]
)
def test_packages_that_cannot_be_installed_are_listed(machine, manager, packages):
    machine.program(manager, "exit 1")
    result = machine.run("build", MISSING="libuv jansson")
    assert result.returncode == 1
    assert result.stderr.endswith(f" {packages}\n")


@pytest.mark.parametrize(
    ("file", "header", "allowed"),
    [
        ("cli/a.c", "store/store.h", True),
        ("kernels/avx2/a.c", "base/error.h", True),
        ("main.c", "worker/worker.h", True),
        ("store/a.c", "supervisor/supervisor.h", False),
        ("server/a.h", "text/tokenizer.h", False),
        ("worker/a.c", "store/store.h", False),
        ("protocol/a.c", "text/tokenizer.h", False),
        ("base/a.c", "../os/file.h", False),
        ("misc/a.c", "base/error.h", False),
    ],
)
def test_the_include_check(tmp_path, file, header, allowed):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text(f'#include <stdio.h>\n#include "{header}"\n')
    command = [sys.executable, ROOT / "scripts/check_includes.py", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode == 0) == allowed
    assert (file in result.stderr) != allowed
