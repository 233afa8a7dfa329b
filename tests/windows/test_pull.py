"""Downloads, on Windows' own hashes, locks and TLS."""

import os
import random
import shutil
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from store.mock_hub import Fault, Hub
from support.program import wait_until
from support.target import TARGET
from support.windows import held

FILE = "m-Q4_K_M.gguf"
WEIGHTS = random.Random(1).randbytes(300_000)


@pytest.fixture
def start_hub(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith(("_proxy", "_ca_bundle")) or name.startswith(("HF_", "SSL_CERT")):
            monkeypatch.delenv(name)
    hubs = []

    def start(tls=None):
        hubs.append(Hub(tls))
        hubs[-1].repositories["o/r"] = {FILE: WEIGHTS}
        monkeypatch.setenv("HF_ENDPOINT", hubs[-1].url.replace("127.0.0.1", "localhost"))
        return hubs[-1]

    yield start
    for hub in hubs:
        hub.stop()


def installed_files(belay):
    return list(belay.home.glob(f"models/*/{FILE}"))


def test_a_pull_holds_its_lock_and_a_model_in_use_keeps_its_name(belay, start_hub):
    hub = start_hub()
    hub.faults[FILE] = [Fault(hold_at=1000)]
    with ThreadPoolExecutor() as pool:
        pulling = pool.submit(belay, "pull", "o/r")
        wait_until(hub.downloads, "the download")
        refusal = belay("remove", "o/r", check=False).stderr
        hub.release.set()
        pulling.result()
    (file,) = installed_files(belay)
    assert "being pulled" in refusal and file.read_bytes() == WEIGHTS
    with held(file, "reading"):
        assert "another program is using it" in belay("remove", "o/r", check=False).stderr
    belay("remove", "o/r")
    assert not installed_files(belay)


@pytest.fixture
def secure_hub(start_hub, folder):
    """Its certificate is folder/own.pem. There is a stranger.pem too."""
    if not shutil.which("openssl"):
        pytest.skip("making a certificate needs the openssl program")
    for name in ("stranger", "own"):
        make = f"req -x509 -newkey rsa:2048 -nodes -keyout key -out {name}.pem -subj /CN=localhost"
        subprocess.run(["openssl", *make.split()], cwd=folder, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "own.pem", folder / "key")
    return start_hub(tls)


@pytest.mark.native("wine's Schannel checks no certificate by itself")
def test_the_system_refuses_an_unknown_certificate(belay, secure_hub):
    assert belay("pull", "o/r", check=False).returncode == 1 and not secure_hub.seen


def test_a_file_of_certificates_decides(belay, secure_hub, folder):
    env = {"SSL_CERT_DIR": TARGET.spell(folder)}  # as conda sets it
    env["SSL_CERT_FILE"] = TARGET.spell(folder / "stranger.pem")
    assert "certificate authority" in belay("pull", "o/r", env=env, check=False).stderr
    assert not secure_hub.seen
    belay("pull", "o/r", env=env | {"SSL_CERT_FILE": TARGET.spell(folder / "own.pem")})
    assert [file.read_bytes() for file in installed_files(belay)] == [WEIGHTS]
