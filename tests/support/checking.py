"""Runs the self-check through tests/drivers/check_model.c."""

import json
import math
import subprocess
from dataclasses import dataclass

QUANTIZE = ["q8_0", "q4_0", "none"]
MEASUREMENTS = ["copy_loss", "phrase_loss", "text_loss", "path_gap"]
# For perplexity. The self-check has no part of it.
TEXT = (
    "The town library closed for repairs in the spring, and for several months its books were "
    "kept in a warehouse near the station. Volunteers made a list of every volume and discovered "
    "that hundreds had never been borrowed. Some were manuals for machines that no longer exist; "
    "others were novels by local writers whose names had been forgotten. When the building opened"
    " again, the librarian put these books on a table by the door and asked visitors to give one "
    "of them a chance. To her surprise, the table was empty within a week. A retired engineer "
    "wrote to say that he had finally understood how his father's radio worked, and a class of "
    "children turned one of the stories into a play."
)


@dataclass
class Checked:
    passed: bool
    message: str
    report: dict
    loss: float | None

    def perplexity_over(self, other):
        return math.exp(self.loss - other.loss)

    def __str__(self):
        """As cells of a Markdown table."""
        cells = [f"{self.report[name]:.2f}" for name in MEASUREMENTS]
        return " | ".join([*cells, "passes" if self.passed else "fails"])


def check_model(program, model, quantize="q8_0", **job):
    job |= {"model": model, "quantize": QUANTIZE.index(quantize)}
    done = subprocess.run(
        [program], input=json.dumps(job, default=str), capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    checked = Checked(**json.loads(done.stdout))
    assert checked.report["tokens"] <= 300
    return checked
