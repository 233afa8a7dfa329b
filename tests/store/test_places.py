"""Variants that are ONNX folders, FastFlowLM's tags and servers' URLs."""

import json

import pytest
from folders import CUDA, INTEL_NPU, QNN, RYZEN_HYBRID, RYZEN_NPU, onnx_files, onnx_folder


def variants(belay, name):
    return json.loads(belay("show", "--json", name).stdout)["variants"]


@pytest.mark.parametrize(
    ("provider", "device"),
    [
        (None, "CPU"),
        (QNN, "NPU"),
        ({"QNNExecutionProvider": {"backend_type": "gpu"}}, "GPU"),
        (RYZEN_NPU, "NPU"),
        (RYZEN_HYBRID, "NPU and GPU"),
        ({"VitisAI": {}}, "NPU"),
        (INTEL_NPU, "NPU"),
        ({"OpenVINO": {"device_type": "CPU"}}, "CPU"),
        (CUDA, "GPU"),
    ],
)
def test_an_onnx_folder_is_described(belay, tmp_path, provider, device):
    [variant] = variants(belay, onnx_folder(tmp_path / "m", provider))
    assert (variant["format"], variant["engine"], variant["device"]) == ("onnx", "onnx", device)
    assert variant["size"] == sum(map(len, onnx_files(provider).values()))
    assert (variant["family"], variant["context_length"]) == ("qwen2", 4096)


@pytest.mark.parametrize("below", ["v2", "snapshots/0a1b/cpu_and_mobile/cpu-int4"])
def test_a_folder_with_one_model_below_stands_for_it(belay, tmp_path, below):
    folder = onnx_folder(tmp_path / "modèle" / below)
    (tmp_path / "modèle/loop").symlink_to(tmp_path / "modèle/loop")
    belay("add", "m", tmp_path / "modèle", folder / "genai_config.json")
    assert belay.paths("m") == [folder, folder]
    onnx_folder(tmp_path / "modèle/other")
    assert "holds 2 models" in belay.failure("add", "m", tmp_path / "modèle")


def test_a_folder_with_its_own_weights_means_those(belay, tiny):
    folder = tiny()
    onnx_folder(folder / "onnx")
    assert belay.paths(folder) == [folder]


def test_tags_and_urls_are_variants(belay, serve, tmp_path):
    places = ["flm:qwen3:0.6b", "flm:qwen3", "http://127.0.0.1:1/v1#a/b:c", "https://[::1]:1"]
    belay("add", "m", *places, onnx_folder(tmp_path / "m", QNN))
    assert [v["path"] for v in variants(belay, "m")][:4] == places
    assert [variants(belay, place)[0]["path"] for place in places] == places
    [model] = serve().get("/api/tags").json()["models"]
    assert [(v["format"], v["engine"], v["device"]) for v in model["variants"]] == [
        *[("q4nx", "vendor", "NPU")] * 2,
        *[("url", "vendor", "")] * 2,
        ("onnx", "onnx", "NPU"),
    ]
    assert str(tmp_path) not in json.dumps(model)


@pytest.mark.parametrize(
    "place",
    [
        *("flm:", "flm:--help", "flm:-p", "flm:a b", "flm:a/b", "flm:a:b:c"),
        *(
            "http://me:secret@127.0.0.1:1",
            "http://127.0.0.1:1/v1?key=secret",
            "http://",
            "http://:1",
        ),
        *("http://127.0.0.1:0", "http://127.0.0.1:65536", "http://[::1", "http://127.0.0.1:1#"),
        *("http://127.0.0.1:1/a b", "http://127.0.0.1:1#a\nb", "https://huggingface.co/a/b/tree/c"),
    ],
)
def test_unsound_tags_and_urls_are_refused(belay, place):
    assert "secret" not in belay.failure("add", "m", place)
    assert not belay.models()


def test_a_request_names_no_place(serve, tmp_path):
    server = serve()
    for place in (onnx_folder(tmp_path / "m"), server.url, f"{server.url}/v1#m", "flm:qwen3:0.6b"):
        assert server.post("/api/generate", {"model": str(place), "prompt": "a"}).status_code == 404
    assert not server.worker_pids()
