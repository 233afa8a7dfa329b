"""Belay computes what transformers computes, for each family and from each kind of file."""

import gguf
import numpy as np
import pytest
import recording
from recording import CASES, STEPS, TOLERANCE, TOP

from support import llama_cpp
from support.logprobs import greedy, serve_model
from support.tiny import MODELS

BEYOND_GGUF = {"qwen2-window", "qwen3-moe-mixed", "gemma3-scalar"}  # it cannot describe these
FUSED = {"attn_qkv_gate": ["attn_qkv", "attn_gate"], "ssm_beta_alpha": ["ssm_beta", "ssm_alpha"]}
GGUF_CASES = [name for name in CASES if name not in BEYOND_GGUF]


@pytest.fixture
def assert_matches(belay, serve):
    def compare(case, path):
        words = MODELS[CASES[case].model].vocabulary
        server = serve_model(belay, serve, path, "--quantize", "none", *CASES[case].options)
        for run in recording.recorded(case):
            prompt = recording.prompt(case, run["length"], run["seed"])
            text, top = greedy(server, prompt, STEPS, TOP)
            assert recording.gap(top, run) <= TOLERANCE, f"after {run['length']} tokens"
            assert text == b"".join(map(words.piece, run["tokens"])).decode(errors="replace")

    return compare


@pytest.mark.parametrize("spelling", [4, 5])
@pytest.mark.parametrize("case", CASES)
def test_safetensors(assert_matches, tiny, case, spelling):
    assert_matches(case, tiny(CASES[case].model, spelling=spelling))


@pytest.mark.parametrize("case", GGUF_CASES)
def test_gguf(assert_matches, tiny_gguf, case):
    assert_matches(case, tiny_gguf(CASES[case].model))


def test_split_gguf(assert_matches, tiny_gguf):
    assert_matches("qwen2", tiny_gguf("qwen2", "BF16", parts=3))


def assert_same_tensors(first, second):
    ours, theirs = ({t.name: t.data for t in gguf.GGUFReader(p).tensors} for p in (first, second))
    for whole, parts in FUSED.items():
        for name in [name for name in theirs if whole in name]:
            ours[name] = np.concatenate([ours.pop(name.replace(whole, part)) for part in parts])
    assert ours.keys() == theirs.keys()
    for name, values in ours.items():
        np.testing.assert_allclose(values, theirs[name], rtol=1e-5, err_msg=name)


@pytest.mark.slow
@pytest.mark.parametrize("case", GGUF_CASES)
def test_gguf_from_the_converter(assert_matches, tiny, tiny_gguf, llama_cpp_source, tmp_path, case):
    name = CASES[case].model
    folder, words = tiny(name), MODELS[name].vocabulary
    if words.is_sentencepiece:
        llama_cpp.write_sentencepiece_model(words, folder)
    options = ["--no-mtp"] if name.startswith("qwen35") else []
    converted = tmp_path / "model.gguf"
    llama_cpp.convert(llama_cpp_source, folder, words.style, converted, *options)
    assert_same_tensors(tiny_gguf(name), converted)
    assert_matches(case, converted)


def test_the_real_model_gives_the_text_of_transformers(belay, serve, smollm):
    belay("add", "real", smollm)
    server = serve("--quantize", "none")
    for messages, expected in zip(recording.CHATS, recording.recorded("SmolLM2"), strict=True):
        request = {"messages": messages, "temperature": 0, "max_tokens": recording.CHAT_TOKENS}
        response = server.post("/v1/chat/completions", {"model": "real", **request})
        assert response.status_code == 200, response.text
        assert response.json()["usage"]["prompt_tokens"] == expected["length"]
        assert response.json()["choices"][0]["message"]["content"] == expected["text"]
