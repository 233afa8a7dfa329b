"""bench/estimate.py finds every kernel's inner loop in the target's code, and none spills."""

import re
import shutil
import subprocess
import sys

import pytest

from support.target import ROOT, TARGET

# Another compiler shares out the registers in its own way. That would cost speed, and nothing else.
TUNED_WITH = {"GNU 12", "Clang 19", "Clang 20"}
OBJECTS = "CMakeFiles/belay_worker.dir/src/kernels"

pytestmark = pytest.mark.skipif(not shutil.which("llvm-mca-19"), reason="needs LLVM 19's tools")


def estimate(*arguments):
    command = [sys.executable, ROOT / "bench/estimate.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def build():
    settings = next(TARGET.build.glob("CMakeFiles/*/CMakeCCompiler.cmake")).read_text()
    compiler = " ".join(re.findall(r'CMAKE_C_COMPILER_(?:ID|VERSION) "(\w+)', settings))
    if compiler not in TUNED_WITH:
        pytest.skip(f"the kernels were not tuned with {compiler}")
    return TARGET.build


def test_no_inner_loop_spills(build):
    result = estimate("--spills", build)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.slow
def test_every_kernel_has_an_estimate_within_the_peak_of_any_core(build):
    result = estimate(build)
    assert result.returncode == 0, result.stdout + result.stderr
    rows = [line.split("|")[2:] for line in result.stdout.splitlines() if line.startswith("| ")]
    rates = [int(rate) for row in rows[1:] for rate in re.findall(r"\d+", "".join(row))]
    assert len(rates) > 100 and min(rates) > 0 and max(rates) <= 128


# Two functions: one spills in its loop, and the other only around it.
PLANTED = {
    "avx512": (
        "x86_64",
        """tile_Q4_0: vfmadd231ps %zmm1, %zmm2, %zmm0; vmovaps %zmm0, 64(%rsp); jne tile_Q4_0; ret
        tile_Q8_0: vmovaps %zmm0, (%rsp); 1: vfmadd231ps %zmm1, %zmm2, %zmm0; jne 1b; ret""",
    ),
    "i8mm": (
        "aarch64",
        """tile_Q4_0: mov x29, sp; b 2f; 1: stur q0, [x29, -16]; 2: fmla v0.4s, v1.4s, v2.4s
        b.ne 1b; ret
        tile_Q8_0: str q0, [sp]; 1: fmla v0.4s, v1.4s, v2.4s; b.ne 1b; ret""",
    ),
}


@pytest.mark.parametrize("folder", PLANTED)
def test_a_spill_and_a_missing_loop_are_noticed(tmp_path, folder):
    triple, source = PLANTED[folder]
    file = (
        tmp_path / OBJECTS / folder / f"{min((ROOT / 'src/kernels' / folder).glob('*.c')).name}.o"
    )
    file.parent.mkdir(parents=True)
    assemble = ["llvm-mc-19", f"-triple={triple}", "-filetype=obj", "-o", file]
    subprocess.run(assemble, input=source, text=True, check=True)
    result = estimate("--spills", tmp_path)
    assert result.returncode == 1
    assert f"{folder}: Q4_0, prefill: spills" in result.stdout
    assert "1 of 2 inner loops spill" in result.stdout
    assert "no inner loop for Q4_1, prefill" in result.stderr
