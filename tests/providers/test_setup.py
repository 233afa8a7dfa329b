"""`belay setup`, with the real pip. The quick tests give that a folder in place of an index."""

import hashlib
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support import downloads
from support.providers import TARGET_NAME, put_provider
from support.target import ROOT, TARGET

pytestmark = pytest.mark.native("pip is this system's")

ROW = r'\{"(\w+)", "([\d.]+)", "([\w-]+)", "(\w+)", (\d+),\s+"(\w{64})"\}'
PACKAGES = re.findall(ROW, (ROOT / "src/runtimes/packages.c").read_text())


def download(name, version, platform, folder):
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
    wanted = ["--python-version", "3.12", "--platform", platform, f"{name}=={version}"]
    subprocess.run([*pip, *wanted, "--dest", folder], check=True)
    return next(folder.iterdir())


@pytest.fixture
def runtime(machine):
    """The name, version and platform of the runtime's package for this system."""
    machine.put_first_on_path(Path(sys.executable).parent)
    (row,) = (r for r in PACKAGES if (r[0], r[2]) == ("onnxruntime", TARGET_NAME))
    return row[0], row[1], row[3]


def use_only(machine, folder):
    machine.set(PIP_NO_INDEX="1", PIP_FIND_LINKS=folder)


def test_the_runtime_is_installed_once_and_then_runs_a_model(machine, runtime):
    name, version, platform = runtime
    wheels = downloads.cached(f"{name}-{version}-{platform}", lambda path: download(*runtime, path))
    use_only(machine, wheels)
    machine.set(PIP_USER="1", PIP_REQUIRE_VIRTUALENV="1")
    leftovers = [machine.packages / name / "1.0.0", machine.packages / ".partial/new"]
    for folder in leftovers:
        folder.mkdir(parents=True)
    assert version in machine.rig.belay("setup", "cpu").stdout
    assert not any(folder.exists() for folder in leftovers)
    assert machine.generate(machine.model(None))["device"] == "CPU"
    again = machine.rig.belay("setup", "cpu", env={"PATH": ""})
    assert version in again.stdout and not again.stderr


def test_another_file_of_the_same_name_is_refused_and_the_old_one_stays(machine, runtime):
    name, version, platform = runtime
    machine.libraries.mkdir()
    with zipfile.ZipFile(machine.libraries / f"{name}-{version}-py3-none-{platform}.whl", "w") as z:
        facts = f"{name}-{version}.dist-info"
        z.writestr(f"{facts}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}")
        z.writestr(f"{facts}/WHEEL", "Wheel-Version: 1.0")
    use_only(machine, machine.libraries)
    old = machine.packages / name / version / "file"
    old.parent.mkdir(parents=True)
    old.touch()
    result = machine.rig.belay("setup", "--force", check=False)
    assert result.returncode == 1 and "is not its maker's file" in result.stderr
    assert [path for path in machine.packages.rglob("[!.]*") if path.is_file()] == [old]


def test_pip_s_own_complaint_is_passed_on(machine, runtime):
    use_only(machine, machine.folder)
    result = machine.rig.belay("setup", check=False)
    assert result.returncode == 1
    assert "No matching distribution" in result.stderr and "pip config list" in result.stderr


@pytest.mark.posix("the programs are scripts")
def test_without_pip(machine):
    machine.libraries.mkdir()
    stub = machine.libraries / "python"
    stub.write_text("#!/bin/sh\nexit 49\n")
    stub.chmod(0o755)
    result = machine.rig.belay("setup", check=False, env={"PATH": machine.libraries})
    assert result.returncode == 1
    assert "install Python 3" in result.stderr and "BELAY_ORT_LIBRARY" in result.stderr


@pytest.mark.posix("the program is a script")
def test_a_pip_in_the_working_folder_is_not_run(machine):
    machine.libraries.mkdir()
    python = machine.libraries / "python3"
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    (machine.folder / "pip.py").write_text("open('ran', 'w')")
    use_only(machine, machine.libraries)
    env = {"PATH": machine.libraries}
    result = machine.rig.belay("setup", check=False, env=env, cwd=machine.folder)
    assert "No matching distribution" in result.stderr and not (machine.folder / "ran").exists()


@pytest.mark.skipif(TARGET.is_windows, reason="there it asks Windows ML")
def test_what_has_no_package_is_said(machine, runtime):
    (machine.packages / runtime[0] / runtime[1]).mkdir(parents=True)
    result = machine.rig.belay("setup", "ryzenai", check=False)
    assert result.returncode == 1 and "AMD's Ryzen AI Software" in result.stderr
    library = machine.install("RyzenAI")
    assert str(library) in machine.rig.belay("setup", "RyzenAI").stdout
    assert machine.rig.belay("setup", "cuda", check=False).returncode == 2


@pytest.mark.skipif(TARGET_NAME != "linux-x64", reason="the packages are those for x86 Linux")
@pytest.mark.parametrize(("npu", "provider"), [("qualcomm", "QNN"), ("intel", "OpenVINO")])
def test_validate_points_to_setup_which_takes_this_npu_s_provider(machine, driver, npu, provider):
    belay, env = machine.rig.belay, {"NPU": npu, "PATH": ""}
    belay.path = driver("belay_with_npu")
    assert re.search("NPU not in use .* run `belay setup`", belay("validate", env=env).stdout)
    for name, version, target, *_ in PACKAGES:
        if target == TARGET_NAME:
            inside = machine.packages / name / version / name
            machine.put_runtime(inside / "capi")
            put_provider(inside, "QNN" if "qnn" in name else "OpenVINO")
    rows = belay("setup", env=env).stdout.splitlines()
    assert [row.split("  ")[0] for row in rows] == ["ONNX Runtime", provider]
    report = belay("validate", env=env).stdout
    assert "NPU not in use" not in report and "has the software for its NPU" in report


@pytest.mark.slow
@pytest.mark.parametrize("row", PACKAGES, ids=lambda row: f"{row[0]}-{row[2]}")
def test_each_package_is_as_its_row_says(row, tmp_path):
    name, version, _, platform, megabytes, sha256 = row
    wheel = download(name, version, platform, tmp_path)
    content = wheel.read_bytes()
    wheel.unlink()
    assert hashlib.sha256(content).hexdigest() == sha256
    assert int(megabytes) == max(1, round(len(content) / 1e6))


@pytest.mark.slow
@pytest.mark.skipif(TARGET_NAME != "linux-x64", reason="the emulator is for x86 Linux")
def test_the_real_providers_from_setup_to_a_reply(machine, runtime):
    machine.rig.belay("setup", "qnn", "openvino", timeout=1800)
    # The emulator computes in 16 bits.
    folder = machine.model("QNN", {"enable_htp_fp16_precision": "1"}, "pipeline")
    assert machine.generate(folder, tolerance=5e-2)["device"] == "emulator"
    assert machine.generate(machine.model("QNN"))["device"] == "CPU"  # it takes no dynamic shape
    assert "sees no NPU" in machine.refusal(machine.model("OpenVINO", {"device_type": "NPU"}))
