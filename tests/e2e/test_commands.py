"""run, serve, ps, tokenize, perplexity and bench, on tiny models."""

import json
import math
import os
import re
import socket
import subprocess

import pytest
import tokenizers

from support.target import TARGET

QUICK = ["--no-self-check", "--max-tokens", 12]
TEXT = "The leader climbs while the second pays out rope, and watches each move from below.\n"


@pytest.fixture(scope="module")
def model(tiny):
    return tiny("llama")


def run_bytes(belay, *args, input=b""):
    return subprocess.run(
        belay.command(*args), input=input, env=belay.environment(), capture_output=True, check=True
    )


@pytest.fixture
def sent(belay, model, tmp_path):
    """sent(*args) is the messages and enable_thinking that `run` gives the chat template."""
    template = tmp_path / "tell.jinja"
    template.write_text(
        "{{ raise_exception('<<' ~ [messages, enable_thinking | default(none)] | tojson ~ '>>') }}"
    )
    belay("add", "tell", model, "--template", template)

    def tell(*args, input=None):
        result = belay("--no-self-check", "run", "tell", *args, input=input, check=False)
        assert (result.returncode, result.stdout) == (1, "")
        messages, thinking = json.loads(re.search("<<(.*)>>", result.stderr)[1])
        return [(message["role"], message["content"]) for message in messages], thinking

    return tell


@pytest.mark.parametrize(
    ("args", "piped", "content"),
    [
        (["two", "words"], None, "two words"),
        ([], "\ufeffpiped\n  text\r\n", "piped\n  text"),
        (["Why?"], "piped\n", "piped\n\nWhy?"),
        (["--", "--help", "-h"], None, "--help -h"),
        (["-5", "- a list"], None, "-5 - a list"),
    ],
)
def test_the_prompt_is_the_piped_text_and_then_the_words(sent, args, piped, content):
    assert sent(*args, input=piped) == ([("user", content)], None)


@pytest.mark.parametrize(
    ("flags", "thinking"),
    [(["--think"], True), (["--think=false"], False), (["--think", "false"], False)],
)
def test_system_and_think_reach_the_template(sent, flags, thinking):
    messages = [("system", "Be brief."), ("user", "Hi")]
    assert sent("--system=Be brief.", *flags, "Hi") == (messages, thinking)


@pytest.mark.parametrize("options", [{"temperature": 0}, {"temperature": 1.3, "seed": 7}])
def test_run_prints_what_the_server_replies_and_nothing_else(belay, serve, model, options):
    body = {
        "model": model.name,
        "messages": [{"role": "user", "content": "Hello"}],
        "options": {**options, "num_predict": 12},
        "stream": False,
    }
    reply = serve(model, "--no-self-check").post("/api/chat", body).json()["message"]["content"]
    flags = [f"--{name}={value}" for name, value in options.items()]
    assert reply and run_bytes(belay, "run", model, "Hello", *QUICK, *flags).stdout == (
        reply.encode() + b"\n"
    )


def test_every_load_flag_is_accepted(belay, model):
    flags = "--prefill-chunk-len 3 --threads 1 --pmode turbo --quantize q4_0 --no-speculation"
    result = belay("run", model, "Hi", *QUICK, *flags.split(), "--ctx-len", 10**30)
    assert result.stdout.strip() and "4096" in result.stderr


def test_run_loses_nothing_silently(belay, model):
    refused = belay("run", model, TEXT * 9, "--no-self-check", "--ctx-len", 64, check=False)
    assert (refused.returncode, refused.stdout) == (1, "") and "64" in refused.stderr
    cut = belay("run", model, "Hi", "--no-self-check", "--ctx-len", 64)
    assert "the context of 64 tokens is full" in cut.stderr


def test_run_without_input_only_loads(belay, model):
    result = belay("run", model, "--no-self-check")
    assert result.stdout == "" and "nothing to answer" in result.stderr


def test_a_closed_pipe_ends_the_reply_quietly(belay, model):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run(
        belay.command("run", model, "Hi", "--no-self-check"),
        env=belay.environment(),
        stdin=subprocess.DEVNULL,
        stdout=writer,
        stderr=subprocess.PIPE,
    )
    os.close(writer)
    assert result.returncode == 0 and b"output" not in result.stderr


@pytest.fixture
def pair(belay, model, tmp_path):
    """A model whose first variant is damaged."""
    (tmp_path / "bad.gguf").write_bytes(b"GGUF")
    belay("add", "pair", tmp_path / "bad.gguf", model)
    return "pair"


def test_variant_counts_from_1_and_turns_failover_off(belay, model, pair):
    flags = ["Hi", *QUICK, "--temperature", 0]
    expected = belay("run", model, *flags).stdout
    moved = belay("run", pair, *flags)
    assert moved.stdout == expected and "bad.gguf" in moved.stderr
    second = belay("run", pair, *flags, "--variant", 2)
    assert second.stdout == expected and "bad.gguf" not in second.stderr
    for variant, words in ((1, "bad.gguf"), (3, "no variant 3")):
        result = belay("run", pair, *flags, "--variant", variant, check=False)
        assert result.returncode == 1 and words in result.stderr


def test_serve_keeps_to_a_variant(serve, pair):
    server = serve(pair, "--variant", 2, "--no-self-check")
    body = {"model": pair, "prompt": "Hi", "stream": False, "options": {"num_predict": 1}}
    report = server.post("/api/generate", body).json()["belay"]
    assert [entry["variant"] for entry in report["variants"]] == [2]
    assert "bad.gguf" not in server.log()


def test_ps_shows_each_variant(belay, serve, model, pair):
    server = serve("--no-self-check", "--api-key", "key", "--ctx-len", 99)
    body = {"model": pair, "prompt": "Hi", "stream": False, "options": {"num_predict": 1}}
    server.post("/api/generate", body, headers={"Authorization": "Bearer key"}).raise_for_status()
    assert "--api-key" in belay("ps", "--port", server.port, check=False).stderr
    flags = ["--port", server.port, "--api-key", "key"]
    heading, resting, ready = belay("ps", *flags).stdout.splitlines()
    assert resting.split()[:3] == [pair, "1", "bad.gguf"]
    assert resting.index("resting for") == heading.index("STATE")
    [entry] = json.loads(belay("ps", "--json", *flags).stdout)["models"]
    pid = entry["variants"][1]["pid"]
    assert TARGET.emulator == "wine" or server.worker_pids() == [pid]  # wine has ids of its own
    assert ready.split()[:7] == [pair, "2", model.name, "cpu", "ready", str(pid), "99"]
    assert [variant["state"] for variant in entry["variants"]] == ["resting", "ready"]


def test_ps_needs_a_server_and_uses_no_proxy(belay, serve):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = deaf.getsockname()[1]
        result = belay("ps", "--port", port, check=False)
        assert result.returncode == 1 and "belay serve" in result.stderr
        env = {"http_proxy": f"http://127.0.0.1:{port}", "no_proxy": None, "NO_PROXY": None}
        assert belay("ps", "--port", serve().port, env=env).stdout.startswith("NAME")


def encode(model, text):
    tokenizer = tokenizers.Tokenizer.from_file(str(model / "tokenizer.json"))
    return tokenizer.encode(text, add_special_tokens=False).ids


@pytest.mark.parametrize("text", ["", " Héllo \r\n\n", "\ufeffa\0b<|im_end|>"])
def test_tokenize_takes_the_exact_bytes(belay, model, tmp_path, text):
    (tmp_path / "text").write_bytes(text.encode())
    expected = encode(model, text)
    piped = run_bytes(belay, "tokenize", model, "--json", input=text.encode())
    assert json.loads(piped.stdout) == expected
    plain = belay("tokenize", model, "--file", tmp_path / "text").stdout
    assert plain == " ".join(map(str, expected)) + "\n"
    if "\0" not in text:
        assert belay("tokenize", model, text, input="ignored").stdout == plain


def test_bench_reports_both_phases(belay, model):
    flags = ["--no-self-check", "--prompt-tokens", 33, "--max-tokens", 5, "--runs", 2]
    report = json.loads(belay("bench", model, "--json", *flags).stdout)
    for phase, tokens in (("prefill", 33), ("decode", 5)):
        timing = report[phase]
        assert timing["tokens"] == tokens and timing["slowest"] > 0
        median = (timing["slowest"] + timing["fastest"]) / 2
        assert timing["tokens_per_second"] == pytest.approx(median)


def test_bench_fits_a_small_context(belay, model):
    lines = belay("bench", model, "--no-self-check", "--ctx-len", 20).stdout.splitlines()
    assert [line.split()[:2] for line in lines[1:]] == [["prefill", "19"], ["decode", "18"]]


def perplexity(belay, model, text, *flags):
    result = belay("perplexity", model, "-", "--json", "--no-self-check", *flags, input=text)
    return json.loads(result.stdout), result.stderr


@pytest.mark.parametrize(("family", "bos"), [("llama", 1), ("qwen2", 0)])
def test_perplexity_scores_the_second_half_of_each_whole_window(belay, tiny, family, bos):
    model = tiny(family)
    tokens = bos + len(encode(model, (TEXT * 3).removesuffix("\n")))
    report, _ = perplexity(belay, model, TEXT * 3, "--ctx-len", 17)
    assert (report["tokens"], report["windows"]) == (tokens, tokens // 17)
    assert report["scored_tokens"] == tokens // 17 * 8
    assert math.isfinite(report["perplexity"]) and report["uncertainty"] > 0


def test_perplexity_copes_with_short_texts_and_short_contexts(belay, model, tiny):
    report, notices = perplexity(belay, model, TEXT)
    assert report["context_length"] == report["tokens"] and "shorter than a window" in notices
    assert perplexity(belay, model, "a")[0]["scored_tokens"] == 1
    assert perplexity(belay, tiny("smollm", context=20), TEXT)[0]["context_length"] == 20
    empty = belay("perplexity", model, "-", "--no-self-check", check=False)
    assert empty.returncode == 1 and "too short" in empty.stderr
