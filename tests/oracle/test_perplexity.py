"""On the same quantized file and text, Belay's perplexity is within 1% of llama.cpp's."""

import json
import re
import shutil

import gguf
import numpy as np
import pytest

from support import llama_cpp

pytestmark = pytest.mark.slow

CONTEXT = 512
TEXT = "docs/build.md"  # of llama.cpp
# In characters. K types round activations more coarsely, and that noise needs more text.
TEXT_LENGTH = {"real": 12_000, "wide": 30_000}


def widen(source, folder):
    """Pads SmolLM2's rows from 576 to 768 with zeros, which keeps its function.

    K types need rows that are multiples of 256; with others, llama-quantize uses another type.
    """
    import torch
    from safetensors.torch import load_file, save_file

    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.safetensors"))
    sizes, share = {576: 768, 192: 256}, 576 / 768  # the hidden size, and that of the KV heads
    tensors = {}
    for name, values in load_file(source / "model.safetensors").items():
        tensors[name] = torch.zeros([sizes.get(size, size) for size in values.shape])
        # The zeros lower each mean square by `share`, which the norms must undo.
        scale = np.sqrt(share) if "norm" in name else 1
        tensors[name][tuple(map(slice, values.shape))] = values.float() * scale
    save_file(tensors, folder / "model.safetensors")
    config = json.loads((source / "config.json").read_text())
    config |= {"hidden_size": 768, "num_attention_heads": 12, "num_key_value_heads": 4}
    config["rms_norm_eps"] *= share
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.fixture(scope="module")
def originals(smollm, llama_cpp_source, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("originals")
    folders = {"real": smollm, "wide": widen(smollm, scratch / "wide")}
    yield {
        name: llama_cpp.convert(llama_cpp_source, folder, "smollm", scratch / f"{name}.gguf")
        for name, folder in folders.items()
    }
    shutil.rmtree(scratch)


@pytest.mark.parametrize(
    ("model", "mix", "main_type"),
    [
        *(("real", name, name) for name in ("Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "IQ4_NL")),
        ("real", "Q4_K_M", "Q5_0"),
        ("wide", "Q4_K_M", "Q4_K"),
        ("wide", "Q5_K_M", "Q5_K"),
        ("wide", "Q6_K", "Q6_K"),
    ],
)
def test_perplexity(belay, originals, llama_cpp_source, tmp_path, model, mix, main_type):
    perplexity = llama_cpp.program("llama-perplexity")
    if model == "wide" and "BLAS" in llama_cpp.run(perplexity, "--list-devices"):
        pytest.skip("with BLAS, llama.cpp bypasses its K kernels; set BELAY_LLAMA_CPP to another")
    file, text = tmp_path / "model.gguf", tmp_path / "text"
    passage = (llama_cpp_source / TEXT).read_text("utf-8")[: TEXT_LENGTH[model]]
    text.write_text(passage.strip(), "utf-8")
    llama_cpp.run(llama_cpp.program("llama-quantize"), originals[model], file, mix)
    types = [tensor.tensor_type.name for tensor in gguf.GGUFReader(file).tensors]
    assert max(set(types), key=types.count) == main_type

    options = ["-m", file, "-f", text, "-c", CONTEXT, "--no-escape"]
    output = llama_cpp.run(perplexity, *options)
    theirs = float(re.search(r"Final estimate: PPL = ([\d.]+)", output)[1])
    ours = json.loads(belay("perplexity", "--json", "--ctx-len", CONTEXT, file, text).stdout)
    file.unlink()
    print(f"{model} {mix}: Belay {ours['perplexity']:.4f}, llama.cpp {theirs:.4f}")
    assert theirs < 30  # else the model is broken for both
    assert ours["perplexity"] == pytest.approx(theirs, rel=0.01)
