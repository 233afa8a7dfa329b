"""Folders as Python's json module and people's editors write them."""

import json

import pytest


def reply(belay, folder):
    return belay("run", "--no-self-check", "--max-tokens", 8, "--seed", 1, folder, "Hello").stdout


@pytest.mark.parametrize("name", ["config", "tokenizer_config", "generation_config"])
def test_numbers_that_only_python_writes(belay, tiny, name):
    folder = tiny("llama")
    expected = reply(belay, folder)
    file = folder / f"{name}.json"
    odd = {
        "model_max_length": int(1e30),
        "limits": [float("inf"), -float("inf"), float("nan"), -(2**63) - 1],
        "note": 'NaN \\" 1000000000000000019884624838656 \ud83d',
    }
    file.write_text(json.dumps(odd | (json.loads(file.read_text()) if file.exists() else {})))
    assert reply(belay, folder) == expected
