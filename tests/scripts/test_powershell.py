"""run.ps1 and test.ps1 in PowerShell 7 on Linux, with stand-ins for Visual Studio and the rest."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from test_scripts import FAKE_BELAY, Machine

from support import conda
from support.program import ROOT

pytestmark = pytest.mark.slow

# Functions hide the commands of the same name.
SHELL = """
function Import-Module { }
function Enter-VsDevShell($VsInstallPath, $DevCmdArguments, [switch]$SkipAutomaticLocation) {
    $env:DEVELOPER = "$VsInstallPath $DevCmdArguments"
    $env:VCPKG_ROOT = 'bundled'
}
"""
LOGGED = 'echo "${0##*/} $* [$DEVELOPER|$VCPKG_ROOT]" >>"$CALLS"; echo chatter; cat'
PYTHON = f"""
echo "python $*" >>"$CALLS"
case $2 in
pytest) echo "$REPORT" >"$7"; [[ $REPORT != *failure* ]] ;;
*.xml) exec {sys.executable} "$@" ;;
esac
"""


class Windows(Machine):
    def __init__(self, folder):
        super().__init__(folder)
        self.clone = folder / "a clone"
        self.vswhere = folder / "programs/Microsoft Visual Studio/Installer/vswhere.exe"
        self.program(self.vswhere, "echo /studio")
        self.program(self.clone / "build/belay.exe", FAKE_BELAY)
        self.program("cmake", LOGGED)

    def shell(self, line, **env):
        """Types a line at the prompt."""
        env |= {"PATH": self.folder / "bin", "CALLS": self.calls, "HOME": self.folder}
        env |= {"ProgramFiles(x86)": self.folder / "programs", "POWERSHELL_TELEMETRY_OPTOUT": "1"}
        line = line.replace("scripts/", "& ./'a clone'/scripts/")
        return subprocess.run(
            [conda.program("pwsh", "powershell"), "-Command", f"{SHELL}{line}; exit $LASTEXITCODE"],
            env=env | {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"},
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )

    def called(self):
        return self.calls.read_text().splitlines()


@pytest.fixture
def windows(tmp_path):
    return Windows(tmp_path.resolve())


def test_run_leaves_folder_arguments_input_output_and_status_to_belay(windows):
    result = windows.shell("'Ж é' | scripts/run.ps1 tokenize 'two words' --json")
    assert result.stdout == f"{windows.folder}\n[tokenize][two words][--json]Ж é\n", result.stderr
    assert result.returncode == 7


@pytest.mark.parametrize(
    ("processor", "name"), [("AMD64 Family 26", "x64"), ("ARMv8 (64-bit) Family 8", "arm64")]
)
def test_the_build_takes_the_machines_preset_in_a_shell_of_its_own(windows, processor, name):
    line = 'scripts/run.ps1 version >$null; "[$env:DEVELOPER|$env:VCPKG_ROOT]"'
    assert (
        windows.shell(line, PROCESSOR_IDENTIFIER=processor, VCPKG_ROOT="own").stdout == "[|own]\n"
    )
    shell = f"[/studio -no_logo -arch={name} -host_arch={name}|own]"
    assert windows.called() == [
        f"cmake -S {windows.clone} --preset windows-{name} {shell}",
        f"cmake --build {windows.clone}/build {shell}",
    ]
    presets = subprocess.check_output(["cmake", "--list-presets"], cwd=ROOT, text=True)
    assert f'"windows-{name}"' in presets


def test_a_failed_build_runs_nothing(windows):
    windows.program("cmake", "exit 1")
    result = windows.shell("scripts/run.ps1 version")
    assert (result.returncode, result.stdout) == (1, "")


def test_run_chooses_a_model_as_its_twin_does(windows):
    installed = windows.shell("scripts/run.ps1", INSTALLED=json.dumps({"name": "smollm2:135m"}))
    assert "[run][smollm2:135m]" in installed.stdout
    assert not any(call.startswith("pull") for call in windows.called())
    pulled = windows.shell("scripts/run.ps1", SERVED="smollm2:360m")
    assert pulled.stdout == f"{windows.folder}\n[run][smollm2:360m]"
    none = windows.shell("scripts/run.ps1")
    assert none.returncode == 1 and "no model could be pulled" in none.stderr


def test_visual_studio_is_installed_or_else_asked_for(windows):
    windows.program(windows.vswhere, '[[ -s "$CALLS" ]] && echo /studio')
    refused = windows.shell("scripts/run.ps1 version")
    assert refused.returncode == 1 and "Component.VC.Llvm.Clang" in refused.stderr
    windows.program("winget", LOGGED)
    assert windows.shell("scripts/run.ps1 version").returncode == 7
    assert "--add Microsoft.VisualStudio.Component.Vcpkg" in windows.called()[0]


@pytest.mark.parametrize(
    ("c_test", "case", "line"),
    [
        ("", "<testcase/>", "4 passed, 0 failed"),
        ("echo '[ RUN      ] b'; echo why >&2; exit 1", "<testcase/>", "4 passed, 1 failed"),
        ("exit 3", "<testcase><failure/></testcase>", "3 passed, 2 failed"),
    ],
)
def test_test_counts_what_passed_and_what_failed(windows, c_test, case, line):
    shutil.copytree(ROOT / "tests", windows.clone / "tests", copy_function=os.symlink)
    suite = windows.clone / "build/tests/test_a.exe"
    windows.program(suite, f"echo '[ RUN      ] a'; echo '[       OK ] a'; {c_test}")
    suite.with_name("suites.txt").write_text(f"{suite}\n")
    for python in "python", windows.clone / "build/venv/Scripts/python.exe":
        windows.program(python, PYTHON)
    result = windows.shell("scripts/test.ps1", REPORT=f"<suite><testcase/>{case}</suite>")
    assert result.stdout.splitlines()[-1] == line, result.stderr
    assert result.returncode == (0 if line.endswith(" 0 failed") else 1)
    assert windows.shell("scripts/test.ps1 some").returncode == 2
    windows.shell("scripts/test.ps1 all", REPORT="<suite/>")
    assert sum("pip install" in call for call in windows.called()) == 1
    assert "--slow" in windows.called()[-2]


def test_the_workflow_passes_actionlint():
    workflows = list((ROOT / ".github/workflows").iterdir())
    assert workflows
    subprocess.run([conda.program("actionlint", "actionlint"), *workflows], check=True)
