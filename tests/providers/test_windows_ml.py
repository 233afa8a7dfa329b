"""Windows ML's catalog, against a stand-in.

The expected calls are those of Microsoft's WinMLEpCatalog.h, in the order of its guide to
installing and registering providers.
"""

import pytest

from support.providers import put_provider, put_stand_in
from support.target import TARGET

CATALOG = "Microsoft.Windows.AI.MachineLearning.dll"
READY, GET_PATH = "WinMLEpEnsureReady", ["WinMLEpGetLibraryPathSize", "WinMLEpGetLibraryPath"]
ASK = ["WinMLEpCatalogCreate", "WinMLEpCatalogEnumProviders", "WinMLEpGetReadyState"]


def offer(machine, provider, state):
    """Returns the folder of the package that Windows would install."""
    package = machine.folder / "WindowsApps"
    put_stand_in("windows_ml", machine.libraries / CATALOG)
    machine.set(
        BELAY_ORT_LIBRARY=machine.put_runtime(machine.libraries),
        BELAY_PROVIDER_PATH=machine.libraries,
        STAND_IN_CATALOG_NAME=f"{provider}ExecutionProvider",
        STAND_IN_CATALOG_PATH=put_provider(package, provider),
        STAND_IN_CATALOG_STATE=state,
    )
    return package


def catalog_calls(machine):
    return [name for name in machine.names() if name.startswith(("WinML", "RegisterExecution"))]


@pytest.mark.parametrize(("state", "readying"), [("ready", []), ("not ready", [READY])])
def test_an_installed_provider_is_registered_while_the_catalog_is_open(machine, state, readying):
    offer(machine, "QNN", state)
    machine.load_and_close(machine.model("QNN", layout="pipeline"))
    registering = ["RegisterExecutionProviderLibrary", "WinMLEpCatalogRelease"]
    assert catalog_calls(machine) == ASK + readying + GET_PATH + registering
    assert "WindowsApps" in machine.pairs("option")["backend_path"]


def test_ryzenai_comes_in_vitisai_s_package(machine):
    library = put_provider(offer(machine, "VitisAI", "not ready"), "RyzenAI")
    assert machine.generate(machine.model("RyzenAI"))["device"] == "NPU and GPU"
    assert ("RegisterCustomOpsLibrary_V2", TARGET.spell(library)) in machine.calls()


def test_only_setup_downloads(machine):
    offer(machine, "VitisAI", "not present")
    assert "belay setup vitisai" in machine.refusal(machine.model("VitisAI"))
    assert READY not in machine.names()

    machine.forget_calls()
    for package in "onnxruntime/1.32.0", "windowsml/2.5.96":
        (machine.packages / package).mkdir(parents=True)
    assert "WindowsApps" in machine.rig.belay("setup", "vitisai").stdout
    assert catalog_calls(machine) == [*ASK, READY, *GET_PATH, "WinMLEpCatalogRelease"]


def test_a_provider_that_the_catalog_lacks(machine):
    offer(machine, "VitisAI", "ready")
    assert "belay setup openvino" in machine.refusal(machine.model("OpenVINO"))


@pytest.mark.parametrize("function", [*ASK, READY, *GET_PATH])
def test_a_failing_call_is_named_with_its_code(machine, function):
    offer(machine, "QNN", "not ready")
    machine.set(STAND_IN_CATALOG_FAILS=function)
    assert "(0x80004005); it needs Windows 11" in machine.refusal(machine.model("QNN"))
    assert "RegisterExecutionProviderLibrary" not in machine.names()
