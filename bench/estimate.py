"""Estimate the kernels' multiply-adds per cycle with llvm-mca, and look for spills.

The figures come from LLVM's models of the cores, with every load served by the first-level cache.
They are estimates, not measurements. docs/kernels.md explains them.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from loops import JUMP, STORE, Loop, ToolError, disassemble, find_loops, run_llvm

SOURCES = Path(__file__).resolve().parent.parent / "src" / "kernels"


Rewrites = tuple[tuple[str, str], ...]


class Core(NamedTuple):
    """A column of the table: an instruction set on one of LLVM's models."""

    isa: str
    name: str
    model: str
    stand_ins: Rewrites = ()  # instructions that are priced as others


# The Oryon model lacks these, so each is priced as its nearest kin.
ORYON: Rewrites = (
    (r"^(sdot .*)\.4b\[\d\]$", r"\1.16b"),
    (r"^(scvtf|fneg) v", "frintn v"),
    (r"^prfu?m \w+, \[(\w+).*", r"ldur xzr, [\1]"),
)
# The Zen 4 model takes two cycles over these. The real core runs them as often as an FMA.
ZEN_4: Rewrites = ((r"^vpdp(busd|wssd) ", "vfmadd231ps "),)

CORES = [
    Core("avx2", "Zen 3", "znver3"),
    Core("avx-vnni", "Alder Lake", "alderlake"),
    Core("avx512", "Zen 4", "znver4"),
    Core("avx512", "Zen 4, corrected", "znver4", ZEN_4),
    Core("dotprod", "Oryon", "oryon-1", ORYON),
    Core("dotprod", "Neoverse V2", "neoverse-v2"),
    Core("i8mm", "Oryon", "oryon-1", ORYON),
    Core("i8mm", "Neoverse V2", "neoverse-v2"),
]

# Where in src/kernels each instruction set's kernels are. The first folder that has one serves.
FOLDERS = {
    "avx2": ["avx2"],
    "avx-vnni": ["avx_vnni", "avx2"],
    "avx512": ["avx512"],
    "dotprod": ["dotprod", "neon"],
    "i8mm": ["i8mm", "dotprod", "neon"],
}

# Columns in a block, and how many float multiply-adds fold it into an output.
QUANTIZED_TYPES = {
    "Q4_0": (32, 1),
    "Q4_1": (32, 2),
    "Q5_0": (32, 1),
    "Q5_1": (32, 2),
    "Q8_0": (32, 1),
    "IQ4_NL": (32, 1),
    "MXFP4": (32, 1),
    "Q2_K": (256, 2),
    "Q3_K": (256, 1),
    "Q4_K": (256, 2),
    "Q5_K": (256, 2),
    "Q6_K": (256, 1),
    "IQ4_XS": (256, 1),
}
USES = {
    "tile": "prefill",
    "streams_1": "decode",
    "streams_2": "two tokens",
    "streams_3": "three tokens",
    "streams_4": "four tokens",
}
WIDENING = {"F16": r"fcvtl|vcvtph2ps", "BF16": r"zip1|vpslld", "F32": r""}
KERNELS = [
    *(f"{name}, {use}" for use in ("prefill", "decode") for name in [*QUANTIZED_TYPES, *WIDENING]),
    *(f"{name}, two tokens" for name in QUANTIZED_TYPES),
    "Attention, F16",
    "Attention, F32",
    "Delta rule",
]

FLOAT_PRODUCTS = {
    r"fml[as] v\d+\.4s": 4,
    r"vfn?madd\d+ps .*%ymm\d+$": 8,
    r"vfn?madd\d+ps .*%zmm\d+$": 16,
}
BYTE_PRODUCTS = {
    r"sdot ": 16,
    r"smmla ": 32,
    r"(\{vex\} )?vp(dpbusd|maddubsw) .*%ymm\d+$": 32,
    r"vpdpbusd .*%zmm\d+$": 64,
}


class InnerLoop(NamedTuple):
    """One trip round a loop that multiplies, with any loop inside it written out."""

    kernel: str
    code: list[str]
    multiply_adds: int
    stack_accesses: list[str]  # in the innermost loop


def count(products: dict[str, int], code: list[str]) -> int:
    return sum(n for text in code for pattern, n in products.items() if re.match(pattern, text))


def quantized_loop(loop: Loop, name: str, use: str) -> InnerLoop:
    """A trip is a block. Only the products that the result needs count as work."""
    columns, folds = QUANTIZED_TYPES[name]
    work = count(FLOAT_PRODUCTS, loop.code) // folds * columns
    code = loop.code
    for groups in loop.inside:
        left = work - count(BYTE_PRODUCTS, loop.code)
        code = groups.code * round(left / count(BYTE_PRODUCTS, groups.code)) + code
    accesses = [text for part in loop.inside or [loop] for text in part.stack_accesses]
    return InnerLoop(f"{name}, {use}", code, work, accesses)


def steered_loop(loop: Loop, name: str) -> InnerLoop:
    """A trip is one token's 32 columns, in AVX2's tile for weights that fill a byte."""
    work = count(BYTE_PRODUCTS, loop.code)
    return InnerLoop(f"{name}, prefill", loop.code, work, loop.stack_accesses)


def float_loop(loop: Loop, function: str) -> InnerLoop:
    """One function serves every type, so the loop's own code tells which it is for."""
    text = "\n".join(loop.code)
    name = next(name for name, widens in WIDENING.items() if re.search(widens, text))
    use = "decode" if re.search("prefetch|prfm", text) else "prefill"
    kernel = f"Attention, {name}" if "combine" in function else f"{name}, {use}"
    if "delta_rule" in function:
        kernel = "Delta rule"
    return InnerLoop(kernel, loop.code, count(FLOAT_PRODUCTS, loop.code), loop.stack_accesses)


def inner_loops(function: str, code: dict[int, str]) -> Iterator[InnerLoop]:
    quantized = re.match(r"(tile|streams_\d)_(\w+)", function)
    steered = re.match(r"steered_(?:narrow|wide)_(\w+)", function)
    if not (quantized or steered or re.search("matmul_float|combine|delta_rule", function)):
        return
    for loop in (loop for outer in find_loops(code) for loop in outer.walk()):
        if not count(BYTE_PRODUCTS if steered else FLOAT_PRODUCTS, loop.code):
            continue
        if steered:
            yield steered_loop(loop, steered[1])
        elif quantized:
            yield quantized_loop(loop, quantized[2], USES[quantized[1]])
        elif not loop.inside:
            yield float_loop(loop, function)


def read_builds(builds: list[Path]) -> dict[str, list[InnerLoop]]:
    """The inner loops of each folder of src/kernels that one of the builds has compiled."""
    folders: dict[str, list[InnerLoop]] = {}
    for build in builds:
        for source in sorted(SOURCES.glob("*/*.c")):
            objects = build / "CMakeFiles/belay_worker.dir/src/kernels" / source.parent.name
            for path in (objects / f"{source.name}.{suffix}" for suffix in ("o", "obj")):
                for function, code in disassemble(path) if path.exists() else ():
                    folders.setdefault(source.parent.name, []).extend(inner_loops(function, code))
    return folders


def loops_for(core: Core, kernel: str, folders: dict[str, list[InnerLoop]]) -> list[InnerLoop]:
    for folder in FOLDERS[core.isa]:
        if loops := [loop for loop in folders.get(folder, []) if loop.kernel == kernel]:
            return loops
    raise ToolError(f"{core.isa} has no inner loop for {kernel}; is this a release build?")


def rate(loop: InnerLoop, core: Core) -> float:
    lines = [re.sub(r"0x\w+$", ".", text) if JUMP.match(text) else text for text in loop.code]
    for missing, kin in core.stand_ins:
        lines = [re.sub(missing, kin, text) for text in lines]
    trips = max(20, 20_000 // len(lines))
    report = run_llvm(
        "llvm-mca",
        "-mtriple=" + ("x86_64" if core.isa.startswith("avx") else "aarch64"),
        f"-mcpu={core.model}",
        f"-iterations={trips}",
        "-all-views=false",
        "-summary-view",
        source="\n".join(lines),
    )
    return loop.multiply_adds * trips / int(re.findall(r"Total Cycles: +(\d+)", report)[0])


def cell(loops: list[InnerLoop], core: Core) -> str:
    """A range, where tiles come in several shapes."""
    rates = sorted(round(rate(loop, core)) for loop in loops)
    return str(rates[0]) if rates[0] == rates[-1] else f"{rates[0]} to {rates[-1]}"


def print_table(cores: list[Core], folders: dict[str, list[InnerLoop]]) -> None:
    print("| Kernel |", " | ".join(f"`{core.isa}`, {core.name}" for core in cores), "|")
    print("|---" + "|--:" * len(cores) + "|")
    for kernel in KERNELS:
        cells = (cell(loops_for(core, kernel, folders), core) for core in cores)
        print(f"| {kernel} |", " | ".join(cells), "|", flush=True)
    print()


def print_loops(cores: list[Core], folders: dict[str, list[InnerLoop]], kernel: str) -> None:
    for core in cores:
        for loop in loops_for(core, kernel, folders):
            speed = f"{loop.multiply_adds} multiply-adds, {rate(loop, core):.1f} per cycle"
            print(f"{core.isa}, {core.name}: {speed}", *loop.code, sep="\n    ")


def report_spills(folders: dict[str, list[InnerLoop]]) -> int:
    """Returns how many loops spill, which is to store to the stack.

    To read a constant from there costs what it would from anywhere. Those AVX2 tiles that keep
    totals beside their sums have more of both than registers, and are timed as they are.
    """
    spilling = 0
    for folder, loops in folders.items():
        for loop in loops:
            stores = [text for text in loop.stack_accesses if STORE.match(text)]
            is_meant = folder == "avx2" and re.match(r"I?Q\w+, prefill", loop.kernel)
            if stores and not is_meant:
                spilling += 1
                print(f"{folder}: {loop.kernel}: spills, as in `{stores[0]}`")
            elif loop.stack_accesses:
                what = "keeps totals on" if stores else "reads constants from"
                print(f"{folder}: {loop.kernel}: {what} the stack ({len(loop.stack_accesses)})")
    print(f"{spilling} of {sum(map(len, folders.values()))} inner loops spill")
    return spilling


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="+", type=Path, metavar="BUILD", help="a build folder")
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--spills", action="store_true", help="only look for spills")
    only.add_argument("--show", choices=KERNELS, metavar="KERNEL", help="list one row's loops")
    arguments = parser.parse_args()

    folders = read_builds(arguments.builds)
    cores = [core for core in CORES if FOLDERS[core.isa][0] in folders]
    if not cores:
        raise ToolError("there are no compiled kernels there; run scripts/build first")
    if arguments.show:
        print_loops(cores, folders, arguments.show)
    elif not arguments.spills:
        print_table(cores, folders)

    spilling = report_spills(folders)
    for core in cores:  # a loop that was not found would go unchecked
        for kernel in KERNELS:
            loops_for(core, kernel, folders)
    return 1 if spilling else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ToolError as error:
        sys.exit(f"estimate.py: {error}")
