"""What the tests of the vendor engine share."""

from support.rig import attempt
from support.scripted import usual_tokens, write_scripted

CHAT = "/api/chat"
# A vendor says OPENING and then HELD, which is still held back when it fails. The CPU variant
# knows only TEXT, and goes on with it from any point.
OPENING = "Up the leader"
HELD = " while-a-second-pays-out-rope-and-watches-from-below"
TEXT = OPENING + " climbs:€ü日<END!>9"


def write_cpu_variant(folder):
    return write_scripted(folder, "smollm", usual_tokens("smollm", TEXT))


def say(server, route=CHAT, prompt="Go on\n", **settings):
    return attempt(server, route, prompt, **settings)


def skipped(reply):
    return [(entry["variant"], entry["reason"]) for entry in reply.last["belay"]["skipped"]]
