"""The makers' own Python packages, each set installed once into a folder of its own.

A set lies over the tests' environment, and shares its torch and ONNX Runtime. It therefore
names every package that the environment lacks.
"""

import hashlib
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from support.downloads import cached

GENAI = ["onnxruntime-genai==0.18.0", "onnx-ir==1.2.0"]
OLIVE = [
    "olive-ai==0.13.0",
    "onnxruntime-genai==0.14.1",  # Olive reaches into the builder, whose later releases differ
    "alembic==1.20.1",
    "colorlog==6.12.0",
    "importlib-metadata==8.7.0",
    "lightning-utilities==0.15.3",
    "Mako==1.4.3",
    "onnx-ir==1.2.0",
    "onnxscript==0.7.2",
    "opentelemetry-api==1.39.1",
    "opentelemetry-sdk==1.39.1",
    "opentelemetry-semantic-conventions==0.60b1",
    "optuna==5.1.0",
    "pandas==3.1.2",
    "python-dateutil==4.0.0",
    "SQLAlchemy==2.1.10",
    "torchmetrics==1.9.0",
    "zipp==3.23.0",
]
OPTIMUM_INTEL = [
    "optimum-intel==2.2.0",
    "cloudpickle==3.1.3",
    "huggingface-hub==1.21.0",
    "joblib==1.6.0",
    "narwhals==2.31.0",
    "nncf==3.4.0",
    "openvino==2026.4.1",  # the release within the plug-in
    "optimum==2.3.0",
    "pillow==13.0.0",
    "psutil==7.2.2",
    "pydot==4.0.1",
    "pyparsing==3.3.4",
    "scikit-learn==1.9.1",
    "scipy==1.17.1",
    "tabulate==0.10.0",
    "threadpoolctl==3.8.0",
    "tokenizers==0.22.2",
    "transformers==5.5.4",
]
TRACING_TORCH = ["torch==2.12.1"]  # Intel's converter needs torch.jit.trace, which later ones lack
QNN_PLUGIN = ["onnxruntime-qnn==2.7.0"]
OPENVINO_PLUGIN = ["onnxruntime-ep-openvino==1.8.1"]

# Olive reports that it has started before it reads its own switch, except in CI.
NO_TELEMETRY = {
    "CI": "true",
    "HF_HUB_OFFLINE": "1",
    "NNCF_CI": "1",
    "OLIVE_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
}


def digest(*recipe):
    """Goes into the name of what is cached, so that a changed recipe is made afresh."""
    return hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]


def installed(packages):
    def install(folder):
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
        subprocess.run([*pip, "--target", folder, *packages], check=True)

    return cached(f"{packages[0].partition('==')[0]}-{digest(packages)}", install)


def run_python(package_sets, *args, cwd):
    """Runs Python with these sets on its path, the first on top. Returns what it printed."""
    path = os.pathsep.join(str(installed(packages)) for packages in package_sets)
    environment = {**os.environ, **NO_TELEMETRY, "PYTHONPATH": path, "HF_HOME": f"{cwd}/hub"}
    if TRACING_TORCH in package_sets:  # it looks for CUDA's libraries only beside itself
        libraries = Path(sysconfig.get_path("platlib")).glob("nvidia/*/lib")
        environment["LD_LIBRARY_PATH"] = os.pathsep.join(map(str, libraries))
    result = subprocess.run(
        [sys.executable, *map(str, args)], cwd=cwd, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, f"{args} failed:\n{result.stdout}\n{result.stderr}"
    return result.stdout + result.stderr
