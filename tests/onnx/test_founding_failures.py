"""The four failures that Belay was made for. Each ends with the right reply and a live server.

The model is a four-stage pipeline on ONNX Runtime, with the same weights on the cpu engine behind.
"""

import json
from functools import cache

import numpy as np
import pytest
from tokenizers import Tokenizer

from support import tiny_vocabulary
from support.program import BUILD, built
from support.providers import ask_for, crashing_provider
from support.rig import MODEL, UNCHECKED, attempt, faults_of, served_by
from support.tiny import weights, write_folder
from support.tiny_onnx import TINY, Oracle, ort_library, write_onnx

QUESTION = "Why is the sky blue?"
STEPS = 12
STAND_INS = BUILD / "tests" / "stand_ins"
either_way = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])


@cache
def chat_tokens():
    tokenizer = Tokenizer.from_str(json.dumps(tiny_vocabulary.tokenizer_json(TINY.vocabulary)))
    return tokenizer.encode(f"<|im_start|>user\n{QUESTION}<|im_end|>\n<|im_start|>assistant\n").ids


def assert_right(server, reply, prompt):
    pieces = [TINY.vocabulary.piece(token) for token in Oracle().greedy(prompt, STEPS)]
    assert (reply.status, reply.finish) == (200, "length"), reply.last
    assert reply.counts == (len(prompt), STEPS)
    assert [bytes(entry["bytes"]) for entry in reply.logprobs] == pieces
    assert reply.text == b"".join(pieces).decode(errors="replace")
    assert server.get("/health").json() == {"status": "ok"}


def ask(server, route, prompt, **settings):
    return attempt(
        server, route, prompt, max_tokens=STEPS, top=0, options={"temperature": 0}, **settings
    )


def chat(server, stream):
    reply = ask(server, "/api/chat", QUESTION, stream=stream)
    assert_right(server, reply, chat_tokens())
    return reply


def serve_with_cpu_behind(rig, first, *options):
    rig.install(first, write_folder(TINY, rig.folder / "cpu"))
    return rig.serve(*UNCHECKED, "--quantize", "none", *options)


@pytest.mark.parametrize("length", [4, 30, 63, 64, 65])
def test_prompt_shorter_than_the_window_or_around_it_is_answered(rig, length):
    rig.install(write_onnx(rig.folder / "npu", "pipeline"))
    server = rig.serve(*UNCHECKED)
    prompt = list(range(100, 100 + length))
    reply = ask(server, "/v1/completions", prompt)
    assert_right(server, reply, prompt)
    assert not faults_of(reply) and reply.last["belay"]["variants"][0]["engine"] == "onnx"


def overflowing(rig):
    """The prompt gives the first token and the generation stage the second, but not the third."""
    at = len(chat_tokens()) + 1
    return write_onnx(rig.folder / "npu", "pipeline", overflow_at=at)


@either_way
def test_nan_at_the_third_token_goes_on_with_the_cpu(rig, stream):
    reply = chat(serve_with_cpu_behind(rig, overflowing(rig)), stream)
    assert faults_of(reply, "variant", "fault", "phase", "step") == [(1, "not_finite", "decode", 2)]
    assert served_by(reply) == [(1, 2), (2, STEPS - 2)]
    assert "first in present.0.key of iterator.onnx" in faults_of(reply, "message")[0][0]


def test_nan_with_nothing_to_fall_back_to_is_a_named_error(rig):
    rig.install(overflowing(rig))
    server = rig.serve(*UNCHECKED)
    reply = ask(server, "/api/chat", QUESTION, stream=True)
    sound = [TINY.vocabulary.piece(token) for token in Oracle().greedy(chat_tokens(), 2)]
    assert [bytes(entry["bytes"]) for entry in reply.logprobs] == sound
    assert reply.finish is None and "iterator.onnx" in reply.last["error"]
    assert_right(server, ask(server, "/v1/completions", [7, 8, 9]), [7, 8, 9])


@either_way
def test_flat_logits_never_reach_the_client(rig, stream):
    tensors = weights(TINY)
    tensors["lm_head.weight"] = np.zeros_like(tensors["lm_head.weight"])
    flat = write_onnx(rig.folder / "npu", "pipeline", tensors=tensors)
    reply = chat(serve_with_cpu_behind(rig, flat), stream)
    assert faults_of(reply, "variant", "fault", "step") == [(1, "flat", 0)]
    assert served_by(reply) == [(2, STEPS)]


@either_way
@pytest.mark.posix("the stand-in uses dlopen")
def test_crash_in_prefill_ends_only_a_worker(rig, monkeypatch, stream):
    monkeypatch.setenv("REAL_ORT_LIBRARY", str(ort_library()))
    monkeypatch.setenv("BELAY_ORT_LIBRARY", str(built(STAND_INS / "libcrashing_runtime_posix.so")))
    reply = chat(serve_with_cpu_behind(rig, write_onnx(rig.folder / "npu", "pipeline")), stream)
    assert faults_of(reply, "variant", "fault", "phase") == [(1, "crash", "prefill")]
    assert served_by(reply) == [(2, STEPS)]


@either_way
def test_provider_that_crashes_while_loading_ends_only_a_worker(rig, monkeypatch, stream):
    for name, value in crashing_provider(rig.folder / "provider").items():
        monkeypatch.setenv(name, str(value))
    folder = write_onnx(rig.folder / "npu", "pipeline")
    ask_for(folder, "QNN", stages=["context", "iterator"])
    reply = chat(serve_with_cpu_behind(rig, folder), stream)
    assert faults_of(reply, "variant", "fault", "phase") == [(1, "crash", "load")]
    assert served_by(reply) == [(2, STEPS)]


@either_way
@pytest.mark.parametrize("variant", [1, 2], ids=["onnx", "cpu"])
def test_chat_request_is_answered_even_when_all_of_it_is_cached(rig, stream, variant):
    options = ["--host", "0.0.0.0", "--cors", 0, "--variant", variant]
    server = serve_with_cpu_behind(rig, write_onnx(rig.folder / "npu", "pipeline"), *options)
    for _ in range(3):
        reply = chat(server, stream)
        assert not faults_of(reply) and served_by(reply) == [(variant, STEPS)]
    assert [model["name"].split(":")[0] for model in server.get("/api/ps").json()["models"]] == [
        MODEL
    ]
