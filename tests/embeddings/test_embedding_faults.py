"""The guard, the self-check, failover and validate, on the real MiniLM and damaged copies."""

import json
import re
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from support.embedders import embed, least_cosine, recorded


def noise(level):
    return lambda w: w + level * w.std() * np.random.RandomState(0).randn(*w.shape).astype(w.dtype)


def shuffle(w):
    return np.random.RandomState(0).permutation(w)


MATRICES = r"encoder.*(query|key|value|dense)\.weight"
# A pattern for the tensors, and what is done to them.
RUINOUS = {
    "embedding rows shuffled": ("word_embeddings", shuffle),
    "embedding columns shuffled": ("word_embeddings", lambda w: shuffle(w.T).T),
    "all matrices shuffled": (MATRICES, shuffle),
    "positions shuffled": ("position_embeddings", shuffle),
    "values transposed": (r"value\.weight", np.transpose),
    "noise of 1": (MATRICES, noise(1)),
    "matrices times 4": (MATRICES, lambda w: w * 4),
}
# These change the vectors, but leave paraphrases nearest to each other.
MILD = {
    "noise of 0.1": (MATRICES, noise(0.1)),
    "noise of 0.3": (MATRICES, noise(0.3)),
    "one FFN shuffled": (r"layer\.2\.output\.dense\.weight", shuffle),
}


def damaged(minilm, folder, pattern, change):
    shutil.copytree(minilm, folder, ignore=shutil.ignore_patterns("*.safetensors"))
    tensors = load_file(minilm / "model.safetensors")
    for name in filter(re.compile(pattern).search, tensors):
        tensors[name] = np.ascontiguousarray(change(tensors[name]))
    save_file(tensors, folder / "model.safetensors")
    return folder


def self_check(belay, folder, *flags):
    result = belay("validate", folder, "--json", "--ctx-len", 32, *flags, check=False)
    [row] = [row for row in checks(result.stdout) if row["check"] == "self_check"]
    print("MEASURED", folder.name, *flags, row["detail"])
    return row


def checks(report):
    found = json.loads(report)
    return found.get("model", found)["variants"][0]["checks"]


@pytest.mark.parametrize("quantize", ["none", "q8_0", "q4_0"])
def test_the_sound_model_passes(belay, minilm, quantize):
    row = self_check(belay, minilm, "--quantize", quantize)
    assert row["result"] == "pass" and row["measurements"]["confusion"] < 0.01


@pytest.mark.slow
@pytest.mark.parametrize("name", [*RUINOUS, *MILD])
def test_ruinous_damage_fails_and_mild_passes(belay, serve, minilm, tmp_path, name):
    folder = damaged(minilm, tmp_path / name, *(RUINOUS | MILD)[name])
    vector = embed(serve(folder, "--no-self-check"), "Why is the sky blue?")
    print("MEASURED cosine", least_cosine(vector, recorded("minilm")[1][:1]))
    assert self_check(belay, folder)["result"] == ("fail" if name in RUINOUS else "pass")


@pytest.mark.parametrize(
    ("pattern", "change", "fault", "cause"),
    [
        ("word_embeddings", shuffle, "self_check", "cannot tell a paraphrase"),
        (r"3\.intermediate.*bias", lambda w: w * np.nan, "not_finite", "layer 3, ffn_up"),
        (r"5\.output\.LayerNorm", np.zeros_like, "flat", "all its values are 0"),
        (r"5\.output\.LayerNorm\.weight", np.zeros_like, "stale", "the same bits"),
    ],
    ids=["self_check", "not_finite", "flat", "stale"],
)
def test_the_next_variant_takes_over(belay, serve, minilm, tmp_path, pattern, change, fault, cause):
    belay("add", "mini", damaged(minilm, tmp_path / "bad", pattern, change), minilm)
    reply = serve().post("/api/embed", {"model": "mini", "input": "Why is the sky blue?"}).json()
    [entry] = reply["belay"]["faults"]
    assert entry["fault"] == fault and cause in entry["message"]
    assert least_cosine(np.array(reply["embeddings"]), recorded("minilm")[1][:1]) > 0.995


def test_a_variant_that_cannot_embed_is_passed_over(belay, serve, minilm):
    belay("add", "mini", "flm:embed-gemma:300m", minilm)
    server, body = serve(), {"model": "mini", "input": "a"}
    [skipped] = server.post("/api/embed", body).json()["belay"]["skipped"]
    assert skipped["variant"] == 1
    response = server.post("/api/embed", body | {"variant": 1})
    assert response.status_code == 400 and "only the cpu engine" in response.json()["error"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("modules.json", "[", "no list of modules"),
        ("modules.json", '[{"type": "a.LSTM", "path": "1"}]', '"a.LSTM" is not supported'),
        ("1_Pooling/config.json", '{"pooling_mode": "max"}', '"max" is not supported'),
        ("2_Dense/model.safetensors", None, "this part of the model is missing"),
    ],
)
def test_bad_modules_are_named(belay, embedder, name, text, cause):
    folder = embedder("embeddinggemma")
    (folder / name).write_text(text) if text else (folder / name).unlink()
    result = belay("validate", folder, check=False)
    assert result.returncode == 1 and cause in " ".join((result.stdout + result.stderr).split())
