"""A folder that is damaged, or that Belay cannot drive, is refused with the reason."""

import json
import shutil

import onnx
import pytest

from support.rig import UNCHECKED
from support.tiny_onnx import TINY, edit_config, write_onnx

DECODER = "model.decoder"
STAGES = f"{DECODER}.pipeline.0"
PROVIDERS = f"{DECODER}.session_options.provider_options"


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    return {layout: write_onnx(folder / layout, layout) for layout in ("shared", "pipeline")}


@pytest.fixture
def copy(originals, tmp_path):
    return lambda layout: shutil.copytree(originals[layout], tmp_path / layout)


def run(belay, folder, check=True):
    options = ["--max-tokens", 8, "--temperature", 0, *UNCHECKED]
    return belay("run", folder, "Hello", *options, check=check)


def refusal(belay, folder):
    result = run(belay, folder, check=False)
    assert (result.returncode, result.stdout) == (1, "") and "crashed" not in result.stderr
    return result.stderr


# fmt: off
BAD_SETTINGS = [
    ("shared", "model", [], "model must be an object"),
    ("shared", DECODER, None, "model.decoder is missing"),
    ("shared", "model.context_length", None, "context_length is missing"),
    ("shared", "model.context_length", 2**40, "context_length must be a whole number"),
    ("shared", "model.context_length", "300", "context_length must be a whole number"),
    ("shared", "search.chunk_size", -5, "chunk_size must be a whole number"),
    ("shared", "search.past_present_share_buffer", "yes", "must be true or false"),
    ("shared", f"{DECODER}.filename", "absent.onnx", "absent.onnx, which is missing"),
    ("shared", f"{DECODER}.filename", "model.onnx\0.txt", "filename must be a string"),
    ("shared", f"{DECODER}.filename", "tokenizer.json", "tokenizer.json"),
    ("shared", f"{DECODER}.inputs", {"past_key_names": "%s%n"}, "must have %d"),
    ("shared", f"{DECODER}.inputs", {"input_ids": "ids"}, "input_ids is unknown"),
    ("shared", f"{DECODER}.outputs", {"present_key_names": "%s%d%n"}, "writes no %s0%n"),
    ("shared", f"{DECODER}.outputs", {"logits": "scores"}, "gives scores as floats"),
    ("shared", "model.vision", {"filename": "model.onnx"}, "a multimodal model (vision)"),
    ("shared", "model.encoder", {"filename": "model.onnx"}, "an encoder-decoder model"),
    ("shared", PROVIDERS, [{"qnn": {"genie_model": "True"}}], "genie_model"),
    ("shared", PROVIDERS, [{"RyzenAI": {"hybrid_opt_max_seq_length": "2k"}}], "number of tokens"),
    ("pipeline", f"{DECODER}.sliding_window.slide_key_value_cache", True, "a sliding KV cache"),
    ("pipeline", f"{DECODER}.pipeline", ["context"], "pipeline must hold an object"),
    ("pipeline", "model.context_length", 63, "window of 64 tokens is longer than its context"),
    ("pipeline", f"{STAGES}.embedding.run_on_prompt", False, "in the order of their keys"),
    ("pipeline", f"{STAGES}.head.run_on_token_gen", False, "on a new token gives logits"),
    ("pipeline", f"{STAGES}.iterator.run_on_prompt", True, "once through every layer"),
    ("pipeline", f"{STAGES}.head", 7, "pipeline.head must be an object"),
]
# fmt: on


@pytest.mark.parametrize(("layout", "path", "value", "reason"), BAD_SETTINGS)
def test_bad_setting(belay, copy, layout, path, value, reason):
    assert reason in refusal(belay, edit_config(copy(layout), {path: value}))


@pytest.mark.parametrize("name", ["../outside.onnx", "..\\outside.onnx", "./../outside.onnx", None])
def test_graph_outside_the_folder_is_not_loaded(belay, copy, tmp_path, name):
    folder = copy("shared")
    outside = shutil.move(folder / "model.onnx", tmp_path / "outside.onnx")
    edit_config(folder, {f"{DECODER}.filename": name or str(outside)})
    assert "must name a file within the folder" in refusal(belay, folder)


def test_weights_outside_the_folder_are_not_loaded(belay, copy, tmp_path):
    folder = copy("shared")
    path = folder / "model.onnx"
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights")
    assert run(belay, folder).stdout.strip()
    shutil.move(folder / "weights", tmp_path / "weights")
    graph = onnx.load(path, load_external_data=False)
    for entry in (entry for tensor in graph.graph.initializer for entry in tensor.external_data):
        entry.value = "../weights" if entry.key == "location" else entry.value
    path.write_bytes(graph.SerializeToString())
    assert "../weights" in refusal(belay, folder)


@pytest.mark.posix("links need a privilege on Windows")
def test_links_into_hugging_faces_cache_are_followed(belay, copy, tmp_path):
    folder = copy("shared")
    path = folder / "model.onnx"
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="model.onnx.data")
    expected = run(belay, folder).stdout
    (tmp_path / "blobs").mkdir()
    for number, file in enumerate(list(folder.iterdir())):
        file.rename(tmp_path / "blobs" / str(number))
        file.symlink_to(f"../blobs/{number}")
    assert run(belay, folder).stdout == expected


@pytest.mark.parametrize("name", ["genai_config.json", "context.onnx", "tokenizer.json"])
def test_file_cut_short(belay, copy, name):
    path = copy("pipeline") / name
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert name in refusal(belay, path.parent)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("past_key_values.0.conv_state", "recurrent state"),
        ("block_table", "a paged KV cache"),
        ("inputs_embeds", "multimodal input"),
    ],
)
def test_input_that_belay_cannot_make(belay, copy, name, kind):
    path = copy("shared") / "model.onnx"
    graph = onnx.load(path)
    graph.graph.input.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1]))
    onnx.save(graph, path)
    assert f"{kind} (its input {name})" in refusal(belay, path.parent)


def test_long_message_of_the_runtime_keeps_its_cause(belay, copy):
    path = copy("shared") / "model.onnx"
    model = onnx.load(path)
    model.graph.node[0].op_type = "é" * 999
    onnx.save(model, path)
    assert "with domain_version of 17" in refusal(belay, path.parent)


def test_context_beyond_the_graphs_rotary_table_is_an_error(belay, copy):
    folder = edit_config(copy("shared"), {"model.context_length": 999, "search.max_length": 999})
    result = belay("run", folder, "7" * TINY.context, *UNCHECKED, check=False)
    assert (result.returncode, result.stdout) == (1, "") and "model.onnx" in result.stderr


@pytest.mark.parametrize(
    "changes",
    [
        {"model.vocab_size": 7, f"{DECODER}.head_size": 3, f"{DECODER}.num_hidden_layers": 9},
        {f"{DECODER}.sliding_window.window_size": 16},
        {f"{DECODER}.sliding_window": None},
        {f"{DECODER}.sliding_window.alignment": "right", "search.max_length": 0},
        {f"{STAGES}.context.inputs": ["absent"], f"{STAGES}.head.is_lm_head": None},
        {f"{STAGES}.head.run_on_prompt": False},
        {f"{STAGES}.head.filename": "./lm_head.onnx"},
    ],
    ids=json.dumps,
)
def test_graph_outranks_the_config(belay, originals, copy, changes):
    expected = run(belay, originals["pipeline"]).stdout
    assert run(belay, edit_config(copy("pipeline"), changes)).stdout == expected
