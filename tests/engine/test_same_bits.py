"""Logits do not depend on threads, chunk size, the cache, the batch or the instruction set."""

import subprocess

import pytest

from support.tiny import MODELS


def assert_same_bits(driver, path, quantize, count):
    command = [driver("same_bits"), path, quantize, str(count)]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    ways = {way: hashes for way, *hashes in map(str.split, lines.splitlines())}
    one_by_one = next(iter(ways.values()))
    assert len(ways) >= 11
    assert len(set(one_by_one)) == count
    for way, hashes in ways.items():
        given = [position for position, value in enumerate(hashes) if value != "0"]
        assert count - 1 in given and len(given) >= min(count, 64), way
        assert [p for p in given if hashes[p] != one_by_one[p]] == [], way


@pytest.mark.parametrize("family", MODELS)
def test_each_family(driver, tiny, family):
    assert_same_bits(driver, tiny(family), "q8_0", 150)


@pytest.mark.parametrize("quantize", ["q4_0", "none"])
def test_a_prompt_longer_than_a_chunk(driver, tiny, quantize):
    assert_same_bits(driver, tiny("smollm", layers=1), quantize, 530)


def test_a_window_of_several_pages(driver, tiny):
    assert_same_bits(driver, tiny("phi4", window=100), "q8_0", 260)


@pytest.mark.slow
def test_the_real_model(driver, smollm):
    assert_same_bits(driver, smollm, "q8_0", 70)


def test_log_probabilities_as_a_client_sees_them(serve, tiny):
    body = {"prompt": list(range(3, 203)), "max_tokens": 12, "seed": 1, "logprobs": 20}

    def replies(*flags, isa=""):
        server = serve(path, "--no-self-check", *flags, env={"BELAY_ISA": isa})
        cold, warm = (server.post("/v1/completions", body).json() for _ in range(2))
        assert warm["usage"]["prompt_tokens_details"]["cached_tokens"] == 199
        return [cold["choices"], warm["choices"]]

    path = tiny("qwen3")
    first, *others = (
        *replies("--threads", "1"),
        *replies("--threads", "5", "--prefill-chunk-len", "7"),
        *replies("--prefill-chunk-len", "1", isa="scalar"),
    )
    assert len(first[0]["logprobs"]["tokens"]) == 12
    assert all(other == first for other in others)
