"""Model folders as users hold them, each made once by its maker's own tools."""

import json
import shutil
from pathlib import Path

import numpy as np

from support import downloads
from support.exports_tools import (
    GENAI,
    OLIVE,
    OPTIMUM_INTEL,
    QNN_PLUGIN,
    TRACING_TORCH,
    digest,
    run_python,
)
from support.tiny import tiny_model, weights, write_folder

WINDOW = 64
RUN_OLIVE = Path(__file__).with_name("exports_olive.py")
COMPILE_FOR_QNN = Path(__file__).with_name("exports_qnn.py")


def plain(precision):
    """SmolLM2-135M-Instruct as the GenAI builder writes it for the CPU: "fp32" or "int4"."""
    options = ["--precision", precision, "--execution_provider", "cpu"]

    def build(folder):
        builder = ["-m", "onnxruntime_genai.models.builder", *options]
        paths = ["--input", downloads.smollm(), "--output", folder, "--cache_dir", "scratch"]
        run_python([GENAI], *builder, *paths, cwd=folder.parent)

    return downloads.cached(f"smollm-{precision}-{digest(GENAI, options)}", build)


def _olive(name, source, passes, package_sets=(OLIVE,), **settings):
    """Runs an Olive workflow on the Hugging Face folder `source`."""

    def run(folder):
        scratch = folder.parent
        workflow = {
            "input_model": {"type": "HfModel", "model_path": str(source)},
            "passes": {f"pass{index}": step for index, step in enumerate(passes)},
            "cache_dir": "cache",
            "output_dir": "output",
            "no_artifacts": True,
            **settings,
        }
        (scratch / "workflow.json").write_text(json.dumps(workflow))
        log = run_python(package_sets, RUN_OLIVE, "workflow.json", cwd=scratch)
        configs = list((scratch / "output").rglob("genai_config.json"))
        assert configs, f"Olive made no model:\n{log}"  # a pass that fails leaves its status at 0
        configs[0].parent.rename(folder)

    return downloads.cached(f"{name}-{digest(package_sets, passes)}", run)


def _mark_splits(count):
    return {"type": "CaptureSplitInfo", "num_splits": count, "unique_embeds_lm_head_splits": True}


def _surgeries(*extra):
    names = ["RemoveRopeMultiCache", "AttentionMaskToSequenceLengths", *extra]
    surgeries = [{"surgeon": name} for name in names]
    return {"type": "GraphSurgeries", "surgeries": surgeries, "save_as_external_data": True}


BUILD_FP32 = {"type": "ModelBuilder", "precision": "fp32"}
MAKE_STAGES = [{"type": "SplitModel"}, {"type": "StaticLLM", "context_length": WINDOW}]


def pipeline():
    """SmolLM2-135M-Instruct in float32, as Olive's four stages."""
    passes = [_mark_splits(1), BUILD_FP32, _surgeries(), *MAKE_STAGES]
    return _olive("smollm-pipeline", downloads.smollm(), passes)


def stateful(source):
    """A Hugging Face folder in Intel's form: an OpenVINO model within one EPContext node."""
    convert = {
        "type": "OpenVINOOptimumConversion",
        "extra_args": {"task": "text-generation-with-past", "library": "transformers"},
        "ov_quant_config": {"weight_format": "fp32"},
    }
    passes = [
        convert,
        {"type": "OpenVINOIoUpdate", "static": False},
        {"type": "OpenVINOEncapsulation", "target_device": "cpu", "keep_ov_dynamic_dims": True},
    ]
    return _olive(f"{source.name}-stateful", source, passes, (TRACING_TORCH, OPTIMUM_INTEL, OLIVE))


# As in Qualcomm's recipes, attention and the two ends keep their floats.
QUANTIZE = {
    "type": "OnnxStaticQuantization",
    "data_config": "calibration",
    "activation_type": "uint16",
    "precision": "uint8",
    "quant_preprocess": True,
    "op_types_to_exclude": ["Gather", "GroupQueryAttention"],
    "nodes_to_exclude": ["/lm_head/MatMul"],
    "save_as_external_data": True,
}


def _calibration(rows):
    """Olive's setting for calibrating on these lists of token ids."""
    loader = {"type": "token_rows", "params": {"rows": rows}}
    return [{"name": "calibration", "dataloader_config": loader}]


# The emulator is slow, and attention on the CPU wants heads whose size is a multiple of 16.
# Olive makes each norm one that has no epsilon.
SMALL = tiny_model(
    "qwen2",
    hidden=128,
    heads=4,
    kv_heads=2,
    ffn=192,
    context=256,
    shards=1,
    epsilon=1e-12,
    dtype="F32",
)


def _on_byte_grid(name, values):
    """Values that take 256 even steps, both ends included, lose nothing by being quantized."""
    if "norm" in name:
        lowest, step = 0, values.max() / 255
    else:
        lowest, step = -128, 2 ** np.round(np.log2(values.std() / 40))
    levels = np.round(values / step).clip(lowest, lowest + 255)
    levels.flat[:2] = lowest, lowest + 255
    return (levels * step).astype(np.float32)


def small_source():
    def write(folder):
        tensors = {name: _on_byte_grid(name, values) for name, values in weights(SMALL).items()}
        write_folder(SMALL, folder, tensors)

    return downloads.cached(f"small-source-{digest(SMALL)}", write)


def small_quantized():
    """SMALL as Olive's four stages, quantized for Qualcomm's NPU. The CPU can run it too."""
    source = small_source()
    rows = np.random.RandomState(0).randint(SMALL.vocab_size, size=(16, SMALL.context)).tolist()
    passes = [
        _mark_splits(SMALL.layers),
        BUILD_FP32,
        _surgeries("SimplifiedLayerNormToL2Norm"),
        QUANTIZE,
        *MAKE_STAGES,
        {"type": "ComposeOnnxModels"},
    ]
    return _olive(f"{source.name}-quantized", source, passes, data_configs=_calibration(rows))


def small_compiled(binaries="separate"):
    """The same, with all but attention in EPContext nodes. Foundry's `binaries` are "shared"."""
    source = small_quantized()

    def build(folder):
        shutil.copytree(source, folder)
        run_python([QNN_PLUGIN], COMPILE_FOR_QNN, folder, binaries, cwd=folder.parent)

    recipe = digest(source.name, QNN_PLUGIN, COMPILE_FOR_QNN.read_text())
    return downloads.cached(f"small-compiled-{binaries}-{recipe}", build)
