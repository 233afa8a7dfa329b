"""Find the loops in compiled x86-64 or AArch64 code, and what they keep on the stack."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

LLVM_VERSION = 19
JUMP = re.compile(r"(j\w+|b|b\.\w+|[ct]bn?z) .*0x([0-9a-f]+)$")
NEVER_FALLS_THROUGH = re.compile(r"(jmpq?|retq?|b|br|ret|ud2|brk|int3)( |$)")
STORE = re.compile(r"st[rpu1-4]|(?!cmp|test).*\)$")  # on x86, the destination comes last
PADDING = re.compile(r"(cs |data16 )*nop")
COPIES_STACK_POINTER = re.compile(
    r"(?:movq %rsp|leaq \w*\(%rsp\)), (%rbp)$|(?:mov|add) (x29), sp\b"
)

Graph = dict[int, set[int]]


class ToolError(Exception):
    """One of LLVM's tools is missing, or refused its input."""


@dataclass
class Loop:
    """`code` leaves out that of the loops inside."""

    code: list[str]
    inside: list["Loop"]
    stack_accesses: list[str]

    def walk(self) -> Iterator["Loop"]:
        yield self
        for loop in self.inside:
            yield from loop.walk()


def run_llvm(tool: str, *arguments: str, source: str = "") -> str:
    program = shutil.which(f"{tool}-{LLVM_VERSION}") or shutil.which(tool)
    if not program:
        raise ToolError(f"{tool} is not installed; Debian has it in llvm-{LLVM_VERSION}")
    result = subprocess.run([program, *arguments], input=source, capture_output=True, text=True)
    if result.returncode:
        raise ToolError(f"{tool} failed: {result.stderr.strip()}")
    return result.stdout


def disassemble(path: Path) -> Iterator[tuple[str, dict[int, str]]]:
    """Each function's name, and its instructions by address."""
    listing = run_llvm("llvm-objdump", "--disassemble", "--no-show-raw-insn", str(path))
    parts = re.split(r"^[0-9a-f]+ <(.+)>:$", listing, flags=re.MULTILINE)
    for name, body in zip(parts[1::2], parts[2::2], strict=True):
        lines = re.findall(
            r"^ *([0-9a-f]+):\s+(.+?)(?: <.*|\s+# .*|\s+// .*)?$", body, re.MULTILINE
        )
        code = {int(at, 16): " ".join(text.split()) for at, text in lines}
        yield name, code


def flow_graph(code: dict[int, str]) -> Graph:
    """Where each instruction may lead."""
    addresses = list(code)
    graph: Graph = {}
    for at, following in zip(addresses, [*addresses[1:], None], strict=True):
        graph[at] = set()
        if (jump := JUMP.match(code[at])) and (to := int(jump[2], 16)) in code and to != at:
            graph[at].add(to)
        if following is not None and not NEVER_FALLS_THROUGH.match(code[at]):
            graph[at].add(following)
    return graph


def cycles(graph: Graph) -> Iterator[set[int]]:
    """The strongly connected components of more than one node, by Kosaraju's two passes."""
    finished, seen = [], set()
    stack = [(node, False) for node in graph]
    while stack:
        node, done = stack.pop()
        if done:
            finished.append(node)
        elif node not in seen:
            seen.add(node)
            stack += [(node, True), *((to, False) for to in graph[node])]
    sources: Graph = {node: set() for node in graph}
    for node, targets in graph.items():
        for to in targets:
            sources[to].add(node)
    for root in reversed(finished):
        component, reached = set(), [root]
        while reached:
            if (node := reached.pop()) in seen:
                seen.remove(node)
                component.add(node)
                reached += sources[node]
        if len(component) > 1:
            yield component


def stack_access(code: dict[int, str]) -> re.Pattern[str]:
    """Matches a load or store through the stack pointer, or the frame pointer if there is one."""
    copies = (COPIES_STACK_POINTER.match(instruction) for instruction in code.values())
    bases = "|".join(["%rsp", "sp", *(copy[1] or copy[2] for copy in copies if copy)])
    return re.compile(rf"(?!lea|nop).*[(\[]({bases})[,)\]]")


def find_loops(code: dict[int, str]) -> list[Loop]:
    """A function's outermost loops."""
    on_stack = stack_access(code)
    whole = flow_graph(code)

    def loops_in(graph: Graph) -> Iterator[tuple[Loop, set[int]]]:
        for nodes in sorted(cycles(graph), key=min):
            outside = (at for at in whole if at not in nodes and not PADDING.match(code[at]))
            entries = {to for at in outside for to in whole[at] & nodes} or {min(nodes)}
            # Without the ways back to its entries, only the loops inside it remain cycles.
            inside = list(loops_in({at: (graph[at] & nodes) - entries for at in nodes}))
            own = [code[at] for at in sorted(nodes.difference(*(taken for _, taken in inside)))]
            accesses = [instruction for instruction in own if on_stack.match(instruction)]
            yield Loop(own, [loop for loop, _ in inside], accesses), nodes

    return [loop for loop, _ in loops_in(whole)]
