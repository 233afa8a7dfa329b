"""The self-check against finite damage to a real model. With -s, the slow test prints its table."""

import pytest

from support import damage
from support.checking import TEXT, check_model

KINDS = damage.TUNED | damage.HELD_OUT
PATHS = ["prefill", "one-token"]
ENGINE_FAULTS = [
    ("one-token", "forgets"),
    ("one-token", "stutters"),
    ("one-token", "wrong token"),
    ("one-token", "loses cache"),
    ("prefill", "forgets"),
    ("prefill", "wrong token"),
    ("prefill", "loses cache"),
]
IN_ONE_PATH = ["RoPE scaled linearly", "noise in FFN, late", "attention scores too large"]


def damaged(editable, kind, strength=None):
    change, strengths = KINDS[kind]
    return editable.changed(lambda model: change(model, strength or strengths[-1]))


@pytest.mark.parametrize(
    "kind", ["layers zeroed, middle", "RoPE scaled linearly", "nibbles swapped, middle"]
)
def test_a_damaged_model_is_refused(belay, editable, kind):
    with damaged(editable, kind) as folder:
        result = belay("run", folder, "Hello", check=False)
    assert (result.returncode, result.stdout.strip()) == (1, "")
    assert "failed the self-check" in result.stderr


def test_a_fault_in_the_one_token_path_alone_is_named(check, smollm):
    assert "paths disagree" in check(smollm, path="one-token", fault="forgets").message


def test_a_fault_in_the_prefill_path_alone_is_caught(check, smollm, editable):
    with damaged(editable, "value rows permuted") as folder:
        assert "failed the self-check" in check(smollm, path="prefill", fault=folder).message


@pytest.mark.parametrize("family", ["llama", "phi3"])
def test_random_weights_fail_even_where_little_text_fits(driver, tiny, family):
    assert "cannot copy" in check_model(driver("check_model"), tiny(family)).message


def trials(check, smollm, editable):
    """The kind, the strength and the result of each."""
    for kind, (_, strengths) in KINDS.items():
        for strength in strengths:
            with damaged(editable, kind, strength) as folder:
                yield kind, strength, check(folder, text=TEXT)
    for path, fault in ENGINE_FAULTS:
        yield f"{path} path: {fault}", "", check(smollm, path=path, fault=fault, text=TEXT)
    for kind in IN_ONE_PATH:
        with damaged(editable, kind) as folder:
            for path in PATHS:
                yield f"{path} path: {kind}", "", check(smollm, path=path, fault=folder, text=TEXT)


@pytest.mark.slow
def test_nearly_all_damage_that_doubles_perplexity_is_caught(check, smollm, editable, sound):
    """A kind is missed if it passes at any strength that doubles perplexity."""
    doubling, missed = set(), set()
    for kind, strength, result in trials(check, smollm, editable):
        ratio = result.perplexity_over(sound)
        group = "tuned" if kind in damage.TUNED else "held out"
        print(f"| {kind} | {group} | {strength} | {ratio:.3g} | {result} |", flush=True)
        if ratio >= 2:
            doubling.add(kind)
            if result.passed:
                missed.add(kind)
    held_out = doubling - damage.TUNED.keys()
    print(f"of {len(doubling)} kinds, {len(held_out)} held out, missed: {sorted(missed)}")
    assert len(doubling) >= 40 and len(missed) <= 0.05 * len(doubling)
    assert len(held_out) >= 20 and len(missed & held_out) <= 0.1 * len(held_out)
