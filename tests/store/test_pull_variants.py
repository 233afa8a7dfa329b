"""Pulling ONNX folders, and a model's variants for two devices at once."""

import pytest
from folders import CUDA, RYZEN_NPU, hub_snapshot, onnx_files, tree
from mock_hub import Fault

from support.target import TARGET

NAME = "qwen2.5:1.5b"
AMD = "amd/Qwen-2.5_1.5B_Instruct_rai_1.7.1_npu_16K"
GGUFS = "bartowski/Qwen2.5-1.5B-Instruct-GGUF"
NPU_FILES = {**onnx_files(RYZEN_NPU), "cache/a.const": b"a" * 2_000_000, ".cache/deep/a.const": b""}


@pytest.fixture
def hub(hub, weights):
    needless = ["README.md", ".gitattributes", "ops.dll", "run.py", "adapter.safetensors"]
    hub.repositories[AMD] = {**NPU_FILES, **dict.fromkeys(needless, b"no")}
    hub.repositories[GGUFS] = {"m-Q4_K_M.gguf": weights}
    return hub


@pytest.fixture
def with_npu(belay, driver, monkeypatch):
    def fit(kind):
        belay.path = driver("belay_with_npu")
        monkeypatch.setenv("NPU", kind)

    return fit


def devices(belay, name=NAME):
    return [variant["device"] for variant in belay.models()[name]["variants"]]


def contents(belay, repository):
    [folder] = (belay.home / "models").glob(repository.split("/")[1].lower() + "-*")
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.mark.parametrize("name", [NAME, AMD])
def test_both_variants_are_fetched_with_their_sizes_shown_first(belay, hub, with_npu, name):
    with_npu("amd")
    before_downloads = belay("pull", name).stderr.partition("downloaded")[0]
    assert f"CPU variant from {GGUFS}: 300 KB" in before_downloads
    assert f"NPU variant from {AMD}: 2.0 MB" in before_downloads
    assert devices(belay, name) == ["NPU", "CPU"]
    assert contents(belay, AMD) == NPU_FILES
    assert belay.paths(NAME) == belay.paths(AMD)
    hub.seen.clear()
    assert "already installed" in belay("pull", name).stderr and not hub.seen
    belay("remove", name)
    assert not tree(belay.home / "models") and not tree(belay.home / "partial")


@pytest.mark.parametrize(
    ("npu", "name", "words"),
    [
        ("qualcomm", NAME, "`foundry model download qwen2.5-1.5b-instruct-qnn-npu`"),
        ("intel", NAME, "`foundry model download qwen2.5-1.5b-instruct-openvino-npu`"),
        ("amd", "qwen3:0.6b", "`flm pull qwen3:0.6b`"),
        ("intel", "qwen3:0.6b", "no variant of it for this NPU"),
        ("none", "flm:qwen3:0.6b", "`flm pull qwen3:0.6b`"),
        ("amd", "qwen2.5-1.5b-instruct-qnn-npu:2", "download qwen2.5-1.5b-instruct-qnn-npu:2`"),
        ("old amd", NAME, "is ready"),
        ("none", NAME, "is ready"),
    ],
)
def test_what_only_a_vendor_can_fetch_is_named(belay, hub, with_npu, npu, name, words):
    hub.repositories["unsloth/Qwen3-0.6B-GGUF"] = hub.repositories[GGUFS]
    with_npu(npu)
    said = belay("pull", name).stderr
    assert words in said and ("`" in said) == ("`" in words)
    [model] = belay.models()
    assert model in (NAME, "qwen3:0.6b") and devices(belay, model) == ["CPU"]


def test_a_vendors_model_outside_the_catalog_gets_the_command_alone(belay, hub):
    name = "phi-4-mini-reasoning-qnn-npu:1"
    assert f"`foundry model download {name}`" in belay.failure("pull", name)
    assert not hub.seen


def test_what_is_there_already_is_not_fetched_again(belay, hub, with_npu, tmp_path):
    with_npu("amd")
    hub_snapshot(tmp_path, AMD, NPU_FILES)
    belay("pull", NAME, env={"HF_HUB_CACHE": TARGET.spell(tmp_path)})
    assert not [seen for seen in hub.seen if AMD in seen.path]
    hub.seen.clear()
    belay("pull", AMD)
    assert not [seen for seen in hub.seen if GGUFS in seen.path]
    assert devices(belay) == devices(belay, AMD) == ["NPU", "CPU"]


def test_a_closed_npu_repository_leaves_the_cpu_variant(belay, hub, with_npu):
    with_npu("amd")
    files = hub.repositories.pop(AMD)
    assert "no NPU variant" in belay("pull", NAME).stderr
    assert devices(belay) == ["CPU"]
    hub.repositories[AMD] = files
    belay("pull", NAME)
    assert devices(belay) == ["NPU", "CPU"] and len(hub.downloads(".gguf")) == 1


def test_a_cut_in_the_second_variant_keeps_the_first_and_is_resumed(belay, hub, with_npu):
    with_npu("amd")
    hub.faults["cache/a.const"] = [Fault(cut_at=1000)] * 4
    assert "pull again" in belay.failure("pull", NAME)
    assert devices(belay) == ["CPU"]
    belay("pull", NAME)
    assert hub.downloads("cache/a.const")[-1].range == "bytes=1000-"
    assert contents(belay, AMD) == NPU_FILES


@pytest.mark.parametrize("name", [NAME, AMD])
def test_either_variant_is_mended_or_updated(belay, hub, with_npu, weights, name):
    with_npu("amd")
    belay("pull", name)
    with_npu("none")
    next(belay.home.glob("models/*/cache/a.const")).unlink()
    next(belay.home.glob("models/*/*.gguf")).write_bytes(b"cut")
    belay("pull", name)
    assert contents(belay, AMD) == NPU_FILES and contents(belay, GGUFS) == {
        "m-Q4_K_M.gguf": weights
    }
    hub.repositories[AMD]["model.onnx"] = hub.repositories[GGUFS]["m-Q4_K_M.gguf"] = b"newer"
    belay("pull", name, "--force")
    assert contents(belay, AMD)["model.onnx"] == contents(belay, GGUFS)["m-Q4_K_M.gguf"] == b"newer"
    assert devices(belay, name) == ["NPU", "CPU"]


def test_a_tag_chooses_among_a_repositorys_onnx_folders(belay, hub):
    builds = {"cpu_and_mobile/cpu-int4": None, "gpu/gpu-int4": CUDA, "npu/qnn-int4": RYZEN_NPU}
    hub.repositories["o/onnx"] = {
        f"{folder}/{name}": content
        for folder, provider in builds.items()
        for name, content in onnx_files(provider).items()
    } | {"config.json": b"{}"}
    belay("pull", "o/onnx")
    assert contents(belay, "o/onnx") == onnx_files()
    belay("pull", "o/onnx:npu")
    assert devices(belay, "o/onnx:npu") == ["NPU"]
    assert "gpu/gpu-int4" in belay.failure("pull", "o/onnx:tpu")


@pytest.mark.parametrize("name", ["../x", "a/../../x", "a//x", "a\\x", "a/nul", "Model.onnx"])
def test_an_onnx_folder_with_an_unsafe_name_is_refused(belay, hub, name):
    hub.repositories[AMD][name] = b"x"
    assert "unsafe" in belay.failure("pull", AMD)
    assert not hub.downloads()
