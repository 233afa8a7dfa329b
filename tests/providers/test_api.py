"""Holds src/engine/onnx/ort/api.h to ONNX Runtime's own header."""

import re
import subprocess

import pytest

from support import conda
from support.target import ROOT

SOURCE = """
#include <onnxruntime_c_api.h>
typedef ORTCHAR_T OrtPath;
#include "engine/onnx/ort/api.h"

#define SAME(a, b) _Static_assert((size_t)(a) == (size_t)(b), #a);
#define CHECK(place, result, name, ...)                     \\
    SAME(offsetof(OrtApi, name), (place) * sizeof(void *))  \\
    void check_##name(const OrtApi *api, OrtFunctions *ours) { ours->name = api->name; }
ORT_FUNCTIONS(CHECK)
ORT_AUDIT_FUNCTIONS(CHECK)
SAME(ORT_AUDIT_API, ORT_API_VERSION)
SAME(offsetof(OrtEntry, table), offsetof(OrtApiBase, GetApi))
SAME(offsetof(OrtEntry, version), offsetof(OrtApiBase, GetVersionString))
"""
CONSTANTS = {
    "LOG_LEVEL_ERROR": "ORT_LOGGING_LEVEL_ERROR",
    "FAILURE_NO_FILE": "ORT_NO_SUCHFILE",
    "FAILURE_BAD_FILE": "ORT_INVALID_PROTOBUF",
    "FAILURE_NO_KERNEL": "ORT_NOT_IMPLEMENTED",
    "FAILURE_BAD_GRAPH": "ORT_INVALID_GRAPH",
    "OPTIMIZE_NOTHING": "ORT_DISABLE_ALL",
    "OPTIMIZE_BASIC": "ORT_ENABLE_BASIC",
    "OPTIMIZE_EXTENDED": "ORT_ENABLE_EXTENDED",
    "OPTIMIZE_ALL": "ORT_ENABLE_ALL",
    "HARDWARE_CPU": "OrtHardwareDeviceType_CPU",
    "HARDWARE_GPU": "OrtHardwareDeviceType_GPU",
    "HARDWARE_NPU": "OrtHardwareDeviceType_NPU",
    "ALLOCATOR_DEVICE": "OrtDeviceAllocator",
    "MEMORY_DEFAULT": "OrtMemTypeDefault",
}
# Belay passes each of these as an int.
ENUMERATIONS = [
    "GraphOptimizationLevel",
    "ONNXTensorElementDataType",
    "OrtAllocatorType",
    "OrtErrorCode",
    "OrtHardwareDeviceType",
    "OrtLoggingLevel",
    "OrtMemType",
]


@pytest.mark.slow
@pytest.mark.posix("it runs cc")
def test_every_declaration_is_the_header_s(tmp_path):
    prefix = conda.install("onnxruntime-cpp=1.24.2=*cpu")
    headers = prefix / "include/onnxruntime/core/session"
    for header in headers.glob("*c_api.h"):
        text = header.read_text(encoding="utf-8")
        for name in ENUMERATIONS:
            text = re.sub(rf"\}}\s*{name};", f"}} Real{name}; typedef int {name};", text)
            text = re.sub(rf"(?<!typedef )enum {name}\b", "int", text)
        (tmp_path / header.name).write_text(text, encoding="utf-8")
    source = SOURCE + "".join(f"SAME({ours}, {theirs})\n" for ours, theirs in CONSTANTS.items())
    flags = ["-std=c11", "-Werror", "-fsyntax-only", f"-I{tmp_path}", f"-I{ROOT / 'src'}"]
    result = subprocess.run(
        ["cc", *flags, "-xc", "-"], input=source, text=True, capture_output=True
    )
    assert result.returncode == 0, result.stderr
