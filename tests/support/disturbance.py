"""One seeded request, made in every way there is, with and without a signal to its worker."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from support.rig import MODEL, UNCHECKED, Rig, attempt, faults_of
from support.routes import ROUTES

PROMPT = "The leader climbs while the second holds the rope, and when the leader falls it holds."
FLAGS = [*UNCHECKED, "--prefill-chunk-len", 8]
SAMPLING = {
    "seed": 11,
    "temperature": 1.1,
    "repeat_penalty": 1.3,
    "presence_penalty": 0.6,
    "frequency_penalty": 0.4,
}
RUN = ["run", MODEL, PROMPT, "--seed", 11, "--max-tokens", 60, *FLAGS]
WAYS = [*(f"{route} {mode}" for route in ROUTES for mode in ["stream", "whole"]), "run"]
CUES = {"load": "load", "prefill": "prefill 2", "decode": "decode 20"}


def _ask(server, route, stop, stream=False):
    options = {**SAMPLING, "stop": stop}
    return attempt(server, route, PROMPT, stream=stream, max_tokens=80, top=2, options=options)


@cache
def undisturbed(source):
    """From the released program: `run`'s output, and each route's stop strings and reply."""
    with TemporaryDirectory() as folder, Rig(Path(folder)) as rig:
        rig.install(source)
        server = rig.serve(*FLAGS)
        found = {"run": rig.belay(*RUN).stdout}
        for route in ROUTES:
            free = _ask(server, route, [])
            pieces = [bytes(entry["bytes"]) for entry in free.logprobs]
            early, late = (len(b"".join(pieces[:n]).decode(errors="replace")) for n in (10, 30))
            # The first is being held back when the signal comes, and the second ends the reply.
            stop = [free.text[early:late] + "never", free.text[-20:-10]]
            found[route] = stop, _ask(server, route, stop)
            assert found[route][1].text == free.text[:-20] and len(free.text) > late + 20
        return found


def check_same_reply(rig, source, signal, phase, way):
    rig.install(rig.variant("a", source, f"{signal} {CUES[phase]}"))
    fault, cause = ("stall", "no progress") if signal == "SIGSTOP" else ("crash", signal)
    if way == "run":
        result = rig.belay(*RUN)
        assert result.stdout == undisturbed(source)["run"]
        assert f"variant 1 (a) failed in {phase}" in result.stderr and cause in result.stderr
        assert "continuing on a fresh worker" in result.stderr
        assert signal != "SIGSTOP" or result.stderr.count("\n") > 2, "it shows progress"
        return
    route, mode = way.split()
    stop, expected = undisturbed(source)[route]
    reply = _ask(rig.serve(*FLAGS), route, stop, stream=mode == "stream")
    assert (reply.text, reply.finish, reply.counts) == (expected.text, "stop", expected.counts)
    assert reply.logprobs == expected.logprobs
    assert faults_of(reply, "variant", "fault", "phase") == [(1, fault, phase)]
    ((step, message),) = faults_of(reply, "step", "message")
    assert (10 < step < 30 if phase == "decode" else step == 0) and cause in message
