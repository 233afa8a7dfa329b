"""What transformers said about the test models, and how a run is measured against it."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from support.tiny import MODELS

PATH = Path(__file__).with_name("transformers.jsonl")
TOLERANCE = 0.02  # in log-probability
STEPS = 8  # the first comes from prefill, the others from decoding
TOP = 5

CHATS = [
    [{"role": "user", "content": "Why do climbers use a rope?"}],
    [
        {"role": "system", "content": "You are a terse assistant."},
        {"role": "user", "content": "Translate “coffee” into French."},
        {"role": "assistant", "content": "Café ☕"},
        {"role": "user", "content": "Now write a Python function that adds 1024 to a number."},
    ],
]
CHAT_TOKENS = 48


@dataclass(frozen=True)
class Case:
    model: str
    prompt_lengths: tuple = (1, 37, 300)
    options: tuple = ()  # of belay


# Belay takes LongRoPE's long factors when it is loaded with more than the original context, and
# transformers when the sequence is longer than that.
CASES = {name: Case(name) for name in MODELS} | {
    f"{name}-long": Case(name, (MODELS[name].original_context + 9,), ("--ctx-len", 1000))
    for name in ("phi3", "phi4")
}


def prompt(case, length, seed):
    size = MODELS[CASES[case].model].vocab_size
    return np.random.RandomState([length, seed]).randint(size, size=length).tolist()


@cache
def _lines():
    return [json.loads(line) for line in PATH.read_text(encoding="utf-8").splitlines()]


def recorded(case):
    """A case's runs: the prompt's length and seed, the greedy tokens, and each step's TOP."""
    runs = [line for line in _lines() if line["case"] == case]
    assert runs, f"{case} is not recorded; run tests/oracle/record.py"
    return runs


def gap(top, run):
    """The largest difference from a recorded run's log-probabilities."""
    assert np.shape(top) == np.shape(run["top"])
    return np.abs(np.subtract(top, run["top"])).max()
