"""Programs that only the slow suite needs, from PATH or else from conda-forge."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support import downloads


def program(name, package):
    """Skips the test if there is neither the program nor micromamba."""
    if path := shutil.which(name):
        return Path(path)
    prefix = downloads.CACHE / f"{package.partition('=')[0]}-programs"
    with downloads.lock(prefix.name):
        if not (prefix / "bin" / name).exists():
            if not shutil.which("micromamba"):
                pytest.skip(f"neither {name} nor micromamba, which would install it, is on PATH")
            create = ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", package]
            subprocess.run(create, check=True)
    return prefix / "bin" / name
