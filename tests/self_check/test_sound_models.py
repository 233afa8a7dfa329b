"""The self-check rejects no sound model. With -s, the slow tests print their table."""

import shutil

import pytest

from support import damage, downloads, llama_cpp
from support.checking import QUANTIZE, TEXT
from support.templates import published_templates

MODELS = ["135M-Instruct", "135M", "360M-Instruct", "360M"]
CHATML = "<|im_start|>user\n{{ messages[0].content }}<|im_end|>\n<|im_start|>assistant\n"
BROKEN = "{% for message in %}"
BAD_TEMPLATES = {
    "broken": BROKEN,
    "raising": "{{ raise_exception('no') }}",
    "silent": "{# nothing #}",
    "deaf to the user": "<|im_start|>assistant\n",
    "too long": "{{ 'Be brief. ' * 200 }}" + CHATML,
}


def assert_passes(name, result):
    print(f"| {name} | {result} |", flush=True)
    assert result.passed, result.message


@pytest.mark.parametrize("name", BAD_TEMPLATES)
def test_a_bad_template_is_no_fault_of_the_variant(check, smollm, name):
    assert_passes(name, check(smollm, "q4_0", template=BAD_TEMPLATES[name]))


def test_an_open_thinking_block_is_closed(check, smollm):
    opened, closed = (
        check(smollm, template=CHATML + ending)
        for ending in ("<think>", "<think>{{ '\\n</think>\\n\\n' }}")
    )
    assert opened.passed and opened.report == closed.report


def test_paths_may_differ_by_rounding(check, smollm, editable):
    """As they would on a device with a kernel for each."""
    with editable.changed(
        lambda model: damage.each(damage.FFN, damage.ALL, damage.noise)(model, 0.01)
    ) as folder:
        result = check(smollm, path="one-token", fault=folder)
    assert_passes("rounding", result)
    assert result.report["path_gap"] > 0


def multiply(model, names, layers, factor):
    damage.each(names, layers, lambda w, *_: w * factor)(model, 1)


def enlarge_residual(model):
    """The stream peaks above 10,000 as it is."""
    factor = 2.0**12
    multiply(model, "embedding", damage.OUTSIDE, factor)
    multiply(model, "o down", damage.ALL, factor)
    multiply(model, "output_norm", damage.OUTSIDE, 1 / factor)  # the embeddings are tied
    model.configure(rms_norm_eps=model.config["rms_norm_eps"] * factor**2)


def trade(larger, smaller, factor):
    def change(model):
        multiply(model, larger, damage.ALL, factor)
        multiply(model, smaller, damage.ALL, 1 / factor)

    return change


# Each keeps the model's function, and takes some activations far beyond 65,504.
RESCALINGS = {
    "residual": enlarge_residual,
    "FFN product": trade("up", "down", 2.0**16),
    "queries": trade("q", "k", 2.0**22),
    "keys": trade("k", "q", 2.0**16),
    "values": trade("v", "o", 2.0**18),
}


@pytest.mark.parametrize(
    ("name", "quantize"),
    [
        pytest.param(name, quantize, marks=[] if quantize == "q8_0" else pytest.mark.slow)
        for name in RESCALINGS
        for quantize in QUANTIZE
    ],
)
def test_huge_activations_raise_no_alarm(check, smollm, editable, sound, name, quantize):
    with editable.changed(RESCALINGS[name]) as folder:
        result = check(folder, quantize, text=TEXT)
    assert_passes(f"{name}, {quantize}", result)
    unchanged = sound if quantize == "q8_0" else check(smollm, quantize, text=TEXT)
    assert result.perplexity_over(unchanged) < 1.05


def assert_passes_with_and_without_template(check, name, *model):
    assert_passes(f"{name} | own", check(*model))
    if "Instruct" in name:
        assert_passes(f"{name} | broken", check(*model, template=BROKEN))


@pytest.mark.slow
@pytest.mark.parametrize("quantize", QUANTIZE)
@pytest.mark.parametrize("name", MODELS)
def test_safetensors_pass(check, name, quantize):
    folder = downloads.smollm(f"HuggingFaceTB/SmolLM2-{name}")
    assert_passes_with_and_without_template(check, f"{name}, {quantize}", folder, quantize)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["135M-Instruct", "360M-Instruct"])
def test_gguf_files_pass(check, llama_cpp_source, tmp_path, name):
    folder = downloads.smollm(f"HuggingFaceTB/SmolLM2-{name}")
    original = llama_cpp.convert(llama_cpp_source, folder, "smollm", tmp_path / "F16.gguf")
    for mix in ["F16", "Q8_0", "Q4_K_M", "Q4_0"]:
        file = tmp_path / f"{mix}.gguf"
        if file != original:
            llama_cpp.run(llama_cpp.program("llama-quantize"), original, file, mix)
        assert_passes_with_and_without_template(check, f"{name}, {mix} GGUF", file)
    shutil.rmtree(tmp_path)


@pytest.mark.slow
def test_other_families_templates_pass(belay, smollm, test_data, tmp_path):
    templates = published_templates(test_data)
    assert templates
    for name, source in templates.items():
        (tmp_path / "template").write_text(source, "utf-8")
        belay("add", "mixed", smollm, "--template", tmp_path / "template")
        shutil.rmtree(belay.home / "verdicts", ignore_errors=True)
        result = belay("run", "mixed", "--quantize", "q4_0", "--threads", 1, check=False)
        assert result.returncode == 0, f"{name}: {result.stderr}"
        assert any((belay.home / "verdicts").iterdir())
    print(f"{len(templates)} templates")
