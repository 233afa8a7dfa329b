"""Whichever allocation fails, the request ends with that error or the right reply, and no leak."""

import subprocess

import pytest


@pytest.mark.parametrize("form", ["folder", "gguf"])
def test_every_allocation_may_fail(driver, tiny, tiny_gguf, form):
    model = tiny("qwen3") if form == "folder" else tiny_gguf("phi3", parts=2)
    command = [driver("allocation_sweep"), model]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    *disturbed, undisturbed = output.splitlines()
    assert undisturbed.startswith("done ")
    assert disturbed.count("out_of_memory") > 30
    assert set(disturbed) <= {"out_of_memory", undisturbed}
