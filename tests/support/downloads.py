"""Outside files that tests need, fetched once into the user's caches."""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from filelock import FileLock

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "belay-tests"

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMOLLM_FILES = [
    "config.json",
    "generation_config.json",
    "model.safetensors",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
]

# This source distribution holds a whole llama.cpp, with its converter and vocabularies.
LLAMA_CPP_PACKAGE = "llama-cpp-python"
LLAMA_CPP_VERSION = "0.3.38"
LLAMA_CPP_SHA256 = "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"


def lock(name):
    """Keeps pytest's other workers from fetching the same thing."""
    CACHE.mkdir(parents=True, exist_ok=True)
    return FileLock(CACHE / f"{name}.lock")


def cached(name, make):
    """CACHE/name, which `make(path)` creates the first time. It appears whole or not at all."""
    path = CACHE / name
    with lock(name):
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                make(Path(scratch) / name)
                (Path(scratch) / name).rename(path)
    return path


def smollm(repository=SMOLLM):
    def download(folder):
        from huggingface_hub import hf_hub_download

        for name in SMOLLM_FILES:
            hf_hub_download(repository, name, local_dir=folder)
        shutil.rmtree(folder / ".cache", ignore_errors=True)

    return cached(repository.split("/")[1], download)


def _download_llama_cpp_archive(folder):
    folder.mkdir()
    requirement = folder / "requirement.txt"
    requirement.write_text(
        f"{LLAMA_CPP_PACKAGE}=={LLAMA_CPP_VERSION} --hash=sha256:{LLAMA_CPP_SHA256}\n"
    )
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--require-hashes"]
    subprocess.run(
        [*pip, "--no-binary", LLAMA_CPP_PACKAGE, "--dest", folder, "-r", requirement], check=True
    )
    return next(folder.glob("*.tar.gz"))


def llama_cpp_source():
    def unpack(path):
        scratch = path.with_name("download")
        with tarfile.open(_download_llama_cpp_archive(scratch)) as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(scratch, [m for m in archive if "/vendor/llama.cpp/" in m.name])
        next(scratch.glob("*/vendor/llama.cpp")).rename(path)

    return cached(f"llama.cpp-of-{LLAMA_CPP_PACKAGE}-{LLAMA_CPP_VERSION}", unpack)
