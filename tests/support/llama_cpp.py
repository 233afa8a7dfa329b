"""llama.cpp's converter and programs, as oracles for the slow suite."""

import os
import subprocess
import sys
from pathlib import Path

from support import conda


def run(*command):
    result = subprocess.run(
        list(map(str, command)), capture_output=True, encoding="utf-8", errors="replace"
    )
    assert result.returncode == 0, f"{result.args} failed:\n{result.stderr[-3000:]}"
    return result.stdout + result.stderr


def program(name):
    """From BELAY_LLAMA_CPP, else PATH, else conda-forge. Skips the test if there is none."""
    if folder := os.environ.get("BELAY_LLAMA_CPP"):
        return (Path(folder) / name).resolve(strict=True)
    return conda.program(name, "llama.cpp=*=cpu*")


def write_sentencepiece_model(words, folder):
    """The converter reads a SentencePiece vocabulary from tokenizer.model alone."""
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    model = ModelProto(trainer_spec={"model_type": "BPE", "byte_fallback": True})
    for token, score in zip(words.tokens, words.scores(), strict=True):
        model.pieces.add(piece=token, score=score, type=words.kind(token))
    (folder / "tokenizer.model").write_bytes(model.SerializeToString())


def convert(source, folder, split_rule, path, *options):
    """Converts a Hugging Face folder to an F16 GGUF at `path`."""
    script = Path(__file__).with_name("run_converter.py")
    output = ["--outtype", "f16", "--outfile", path]
    run(sys.executable, script, source, split_rule, folder, *output, *options)
    return path
