"""`belay validate` passes what is sound, and names what is not in the right row."""

import getpass
import hashlib
import json
import os
import re
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support.program import PATIENCE, child_pids, wait_until
from support.target import KILL, TARGET
from support.tiny import tiny_model, write_folder
from support.tiny_gguf import gguf_weights, write_gguf

QUICK = "--no-self-check", "--ctx-len", 80


def read(output, status):
    """Each variant's rows by check, the last of each."""
    found = json.loads(output)
    variants = found["model"]["variants"]
    assert found["ready"] == found["model"]["sound"] == all(v["sound"] for v in variants)
    assert status == (0 if found["ready"] else 1)
    for variant in variants:
        assert variant["sound"] == all(row["result"] != "fail" for row in variant["checks"])
    return [{row["check"]: row for row in variant["checks"]} for variant in variants]


def failures(rows):
    return [check for check, row in rows.items() if row["result"] == "fail"]


@pytest.fixture
def validate(belay):
    def run(*models, flags=QUICK):
        belay("add", "m", *models)
        result = belay("validate", "m", "--json", *flags, check=False)
        return read(result.stdout, result.returncode)

    return run


def damaged(path, name, change, family="llama"):
    model = tiny_model(family)
    tensors = gguf_weights(model)
    return write_gguf(model, path, tensors=tensors | {name: change(tensors[name].copy())})


def with_nan(values):
    values.flat[-1] = np.nan
    return values


def test_the_machine(belay):
    found = json.loads(belay("validate", "--json", env={"BELAY_ISA": "scalar"}).stdout)
    machine = found["machine"]
    assert found["ready"] and "model" not in found
    assert machine["cpu"]["kernels"] == "scalar"
    assert machine["cpu"]["architecture"] == TARGET.architecture
    assert 1 <= machine["cpu"]["cores"] <= os.cpu_count()
    assert ("Windows 1" if TARGET.is_windows else os.uname().release) in machine["os"]
    if os.name == "posix":
        pages = os.sysconf("SC_PHYS_PAGES") - (TARGET.emulator == "wine")  # it leaves out page 0
        assert machine["memory"]["total"] == pages * os.sysconf("SC_PAGESIZE")
    assert ("no NPU was found" in machine["why_no_npu"]) == (not machine["npus"])
    assert machine["why_no_npu"] in belay("validate").stdout


def test_a_machine_without_its_kernels_cannot_serve(belay, tiny):
    for model in [], [tiny()]:
        result = belay("validate", *model, "--json", env={"BELAY_ISA": "abacus"}, check=False)
        found = json.loads(result.stdout)
        assert result.returncode == 1 and not found["ready"] and "model" not in found
        assert 'BELAY_ISA is "abacus"' in found["machine"]["error"] in result.stderr


@pytest.mark.posix("its flm is a shell script")
def test_runtimes_are_found_and_not_run(belay, tmp_path):
    flm, library = tmp_path / "flm", tmp_path / "ort.so"
    flm.write_text(f"#!/bin/sh\n: > {tmp_path}/ran\n")
    flm.chmod(0o755)
    library.write_text("not a library")
    result = belay("validate", "--json", env={"PATH": tmp_path, "BELAY_ORT_LIBRARY": library})
    runtimes = json.loads(result.stdout)["machine"]["runtimes"]
    assert runtimes == {"onnxruntime": str(library), "providers": {}, "flm": str(flm)}
    assert not (tmp_path / "ran").exists()


def test_usage(belay, tiny):
    assert belay("validate", "--json", "--report", check=False).returncode == 2
    for words, cause in (["absent"], "absent"), ([tiny(), "--variant", 2], "no variant 2"):
        result = belay("validate", *words, check=False)
        assert (result.returncode, result.stdout) == (1, "") and cause in result.stderr


def test_the_real_model_passes(validate, smollm):
    (rows,) = validate(smollm, flags=["--ctx-len", 70])
    assert {check: row["result"] for check, row in rows.items()} == dict.fromkeys(
        ["file", "load", "self_check", "decode", "lengths"], "pass"
    )
    assert rows["self_check"]["measurements"]
    assert rows["decode"]["measurements"]["steps"] == 64
    assert {1, 2, 63, 64, 65} <= {*rows["lengths"]["passed_lengths"]}


def test_a_failed_self_check_stops_no_other_check(validate, tiny):
    (rows,) = validate(tiny(), flags=["--ctx-len", 80])
    assert failures(rows) == ["self_check"] and rows["self_check"]["fault"] == "self_check"
    assert rows["decode"]["result"] == rows["lengths"]["result"] == "pass"


def test_lengths_straddle_each_boundary(validate, tiny, tiny_gguf):
    flags = "--no-self-check", "--ctx-len", 140, "--prefill-chunk-len", 50
    boundaries = 16, 19, 32, 50, 64, 100, 128  # 19 is the model's window
    expected = [1, 2, *(n + side for n in boundaries for side in (-1, 0, 1)), 139, 140]
    for rows in validate(tiny("phi3"), tiny_gguf("phi3"), flags=flags):
        assert rows["lengths"]["passed_lengths"] == expected
        assert "at 1-2, 15-20, 31-33, 49-51," in rows["lengths"]["detail"]


@pytest.mark.parametrize("context", [1, 2, 4, 5, 6, 7, 68, 69])
def test_any_context_will_do(validate, tiny, context):
    model = tiny()
    for rows in validate(model, model, flags=["--no-self-check", "--ctx-len", context]):
        assert not failures(rows) and rows["lengths"]["passed_lengths"][-1] == context


def test_every_file_is_hashed(belay, tiny, tiny_gguf):
    folder, first_part = tiny("qwen2"), tiny_gguf(parts=3)
    for model, place in (folder, folder), (first_part, first_part.parent):
        found = json.loads(belay("validate", model, "--json", *QUICK).stdout)
        rows = [row for row in found["model"]["variants"][0]["checks"] if row["check"] == "file"]
        assert [(row["name"], row["size"], row["sha256"]) for row in rows] == [
            (file.name, file.stat().st_size, hashlib.sha256(file.read_bytes()).hexdigest())
            for file in sorted(place.iterdir())
        ]


@pytest.mark.parametrize(
    ("tensor", "culprit"),
    [
        ("blk.0.attn_v.weight", {"layer": 0, "op": "attn_v"}),
        ("blk.1.ffn_down.weight", {"layer": 1, "op": "ffn_down"}),
        ("blk.1.attn_norm.weight", {"layer": 1, "op": "rms_norm"}),
        ("output.weight", {"op": "output"}),
    ],
)
def test_a_planted_nan_is_named(validate, tmp_path, tensor, culprit):
    (rows,) = validate(damaged(tmp_path / "m.gguf", tensor, with_nan))
    assert failures(rows) == ["decode", "lengths"] and rows["lengths"]["failed_length"] == 1
    for check in failures(rows):
        assert (rows[check]["fault"], rows[check]["first_not_finite"]) == ("not_finite", culprit)


def test_flat_logits(validate, tmp_path):
    (rows,) = validate(damaged(tmp_path / "m.gguf", "output.weight", np.zeros_like))
    assert rows["decode"]["fault"] == "flat" and "first_not_finite" not in rows["decode"]


def test_a_truncated_file(validate, tiny, tiny_gguf):
    folder, file = tiny(), tiny_gguf()
    for cut in file, folder / "model.safetensors":
        cut.write_bytes(cut.read_bytes()[:-100])
    for rows in validate(folder, file):
        assert list(rows) == ["file", "load"] and failures(rows) == ["load"]
        assert "cut short" in rows["load"]["detail"]


@pytest.mark.posix("no pipe lies among files there")
def test_a_file_that_has_gone_or_become_a_pipe(belay, tiny_gguf):
    file = tiny_gguf()
    belay("add", "m", file)
    for change in Path.unlink, os.mkfifo:
        change(file)
        result = belay("validate", "m", "--json", check=False)
        assert failures(read(result.stdout, result.returncode)[0]) == ["file", "load"]


def test_a_fault_that_a_retry_would_survive_still_counts(belay, smollm):
    command = belay.command("validate", smollm, "--json", "--no-self-check", "--ctx-len", 8)
    with subprocess.Popen(command, env=belay.environment(), stdout=subprocess.PIPE) as process:
        (worker,) = wait_until(lambda: child_pids(process.pid), "a worker")
        os.kill(worker, KILL)
        output, _ = process.communicate(timeout=PATIENCE)
    (rows,) = read(output, process.returncode)
    (check,) = failures(rows)
    assert rows[check]["fault"] == "crash"
    assert ("exited" if TARGET.is_windows else "SIGKILL") in rows[check]["detail"]


def test_a_damaged_first_variant_differs_from_the_reference(belay, validate, tiny_gguf, tmp_path):
    bad = damaged(tmp_path / "bad.gguf", "blk.0.ffn_down.weight", np.flipud)
    first, second, third = validate(bad, tiny_gguf(weight_type="Q8_0"), tiny_gguf())
    assert [failures(rows) for rows in (first, second, third)] == [["compare"], [], []]
    assert first["compare"]["reference"] == second["compare"]["reference"] == 3
    assert "this is the reference" in third["compare"]["detail"]

    table = belay("validate", "m", *QUICK, check=False)
    assert re.search(r"bad.gguf\n(.+\n)+compare +FAIL +against variant 3: KL", table.stdout)
    assert table.stderr.endswith("m is not sound; variant 1 failed: compare\n")
    alone = json.loads(belay("validate", "m", "--json", "--variant", 2, *QUICK).stdout)
    assert [variant["variant"] for variant in alone["model"]["variants"]] == [2]


def test_the_reference_is_the_last_sound_variant(validate, tiny, tiny_gguf, tmp_path):
    bad = damaged(tmp_path / "bad.gguf", "output.weight", with_nan)
    first, second, third = validate(tiny(), tiny_gguf(), bad)
    assert not failures(first) and not failures(second) and failures(third)
    assert first["compare"]["reference"] == 2


def test_the_divergence_of_known_distributions(validate, tmp_path):
    """With a head of one column and no layers' say, the logits are the same everywhere."""
    model = tiny_model("llama")
    tensors = {name: np.zeros_like(values) for name, values in gguf_weights(model).items()}
    tensors["rope_freqs.weight"] += 1
    tensors["output_norm.weight"] += 1
    random = np.random.RandomState(0)
    # Each token's own slight trace keeps the guard from finding the logits stale.
    tensors["token_embd.weight"][:, 0] = 100
    tensors["token_embd.weight"][:, 1] = np.arange(model.vocab_size) / model.vocab_size / 10
    tensors["output.weight"][:, 1] = random.standard_normal(model.vocab_size) / 10
    logits = random.standard_normal((2, model.vocab_size)) * [[0.3], [0.9]]
    for i, row in enumerate(logits):
        tensors["output.weight"][:, 0] = row / np.sqrt(model.hidden)
        write_gguf(model, tmp_path / f"{i}.gguf", "F32", tensors=tensors)
    q, p = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    first, _ = validate(tmp_path / "0.gguf", tmp_path / "1.gguf")
    found = first["compare"]["measurements"]
    assert found["kl_divergence"] == pytest.approx(np.sum(p * np.log(p / q)), abs=0.003)
    assert found["top1_agreement"] == (p.argmax() == q.argmax())
    same, _ = validate(tmp_path / "1.gguf", tmp_path / "1.gguf")
    assert same["compare"]["measurements"] == {
        "kl_divergence": 0,
        "top1_agreement": 1,
        "loss_gap": 0,
        "positions": 64,
    }


def test_variants_that_are_different_models_pass(validate, tiny):
    narrow, longer, alien, _ = validate(tiny(ffn=64), tiny(spare_rows=5), tiny("phi3"), tiny())
    assert narrow["compare"]["result"] == "pass"
    assert narrow["compare"]["measurements"]["kl_divergence"] > 1
    assert "different models" in narrow["compare"]["detail"]
    for rows in longer, alien:
        assert rows["compare"]["result"] == "skip" and "vocabulary" in rows["compare"]["detail"]


def test_another_tokenizer_of_the_same_size_is_not_compared(validate, tiny):
    changed = tiny()
    tokenizer = json.loads((changed / "tokenizer.json").read_text(encoding="utf-8"))
    ids = tokenizer["model"]["vocab"]
    ids[","], ids["."] = ids["."], ids[","]
    (changed / "tokenizer.json").write_text(json.dumps(tokenizer))
    first, _ = validate(changed, tiny())
    assert first["compare"]["result"] == "skip" and "tokenizer" in first["compare"]["detail"]


def test_the_report_names_no_folder_account_or_host(belay, tmp_path):
    secrets = "secret plans", socket.gethostname(), getpass.getuser()
    folder = write_folder(tiny_model("llama"), tmp_path / secrets[0] / " and ".join(secrets[1:]))
    (folder / "config.json").write_text("{")
    plain, report = (
        belay("validate", TARGET.spell(folder), *flags, check=False).stdout
        for flags in ([], ["--report"])
    )
    assert "config.json: invalid JSON" in report
    for secret in secrets:
        pattern = rf"(?<!\w){re.escape(secret)}(?!\w)"
        assert re.search(pattern, plain) and not re.search(pattern, report), report


@pytest.mark.posix("it sets the variables that name a user there")
def test_the_report_names_no_one(belay, tmp_path):
    home, host, account = tmp_path / "Zoë Q", socket.gethostname(), getpass.getuser()
    folder = write_folder(tiny_model("llama"), home / "secret plans" / f"of {host} and {account}")
    (folder / "config.json").write_text("{")
    (home / "lib").mkdir()
    (home / "lib/libonnxruntime.so").touch()
    (tmp_path / "link").symlink_to(home)
    file = folder.parent / "Marigold-by-al.gguf"
    file.write_text("junk")
    env = {"HOME": tmp_path / "link", "USER": "marigold", "LOGNAME": "al"}
    env |= {"LD_LIBRARY_PATH": home / "lib", "BELAY_ORT_LIBRARY": None}
    belay("add", "marigolds", folder, file)

    def output(*words, **more):
        result = belay("validate", *words, env=env | more, check=False)
        assert result.returncode == 1
        return result.stdout + result.stderr

    plain, report = output("marigolds"), output("marigolds", "--report")
    secrets = str(tmp_path), "Zoë", "secret plans", "marigold", "Marigold", "by-al", host, account
    for secret in secrets:
        pattern = rf"(?<!\w){re.escape(secret)}s?(?!\w)"
        assert re.search(pattern, plain) and not re.search(pattern, report), report
    assert "/config.json: invalid JSON" in report  # "invalid" keeps its "al"
    assert r"\~/lib/libonnxruntime.so" in report
    assert "Zoë" not in output(home / "absent.gguf", "--report")
    assert "bob" not in output(file, "--report", BELAY_ORT_LIBRARY="/home/bob/ort.so")


def test_text_from_files_stays_text(belay, tmp_path):
    text = "a|b\n# <i>`c` [d](http://e.example) *f* _g_ @h &amp; \\ \x1b[2J"
    model = tiny_model("llama")
    file = write_gguf(
        model,
        tmp_path / ("x.gguf" if TARGET.is_windows else "x|<b>\n.gguf"),
        edit=lambda writer: writer.add_string("general.architecture", text),
    )
    report = belay("validate", file, "--report", check=False).stdout
    assert "\x1b" not in report + belay("validate", file, check=False).stdout
    (row,) = (line for line in report.splitlines() if line.startswith("| load"))
    assert row.count("|") == 4
    assert r"a&#124;b \#&#8288; &lt;i&gt;\`c\` \[d\](http:&#8288;//e.example) \*f\* \_g\_" in row
    assert r"@&#8288;h &amp;amp; \\  \[2J" in row
    assert "<" not in report
    assert TARGET.is_windows or "### Variant 1: x&#124;&lt;b&gt; .gguf\n" in report
