"""Whichever allocation fails, the request ends with that error or the right reply, and no leak."""

import subprocess

import pytest


@pytest.mark.parametrize(
    ("family", "form"),
    [
        ("qwen35-moe", "folder"),
        ("phi3", "gguf"),
        pytest.param("gpt-oss", "folder", marks=pytest.mark.slow),
        pytest.param("gemma4", "gguf", marks=pytest.mark.slow),
    ],
)
def test_every_allocation_may_fail(driver, tiny, tiny_gguf, family, form):
    model = tiny(family) if form == "folder" else tiny_gguf(family, parts=2)
    command = [driver("allocation_sweep"), model]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    *disturbed, undisturbed = output.splitlines()
    assert undisturbed.startswith("done ")
    assert disturbed.count("out_of_memory") > 30
    assert set(disturbed) <= {"out_of_memory", undisturbed}
