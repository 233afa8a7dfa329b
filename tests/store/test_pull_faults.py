"""A pull that is cut, corrupted, killed, out of disk or run twice leaves the store whole."""

import contextlib
import json
import resource
import shutil
import socket
import ssl
import subprocess

import pytest
from mock_hub import Fault, sha256

from support.program import PATIENCE, wait_until

FILE = "m-Q4_K_M.gguf"
CA_VARIABLES = ["CURL_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR"]


@pytest.fixture
def assert_whole(belay, weights):
    def check():
        assert belay.paths("o/r")[0].read_bytes() == weights
        assert belay.files("models") == {FILE: weights}
        assert belay.files("partial") == {}

    return check


def assert_nothing_installed(belay):
    assert belay.models() == {}
    assert not list(belay.home.rglob("*.gguf"))


def ranges(hub):
    return [seen.range for seen in hub.downloads()]


@contextlib.contextmanager
def pulling(belay, name="o/r"):
    options = {"env": belay.environment(), "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(belay.command("pull", name), **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def pull_held_at(belay, hub, offset):
    hub.faults[FILE] = [Fault(hold_at=offset)]
    with pulling(belay) as process:
        partial = belay.home / "partial"
        wait_until(
            lambda: [p.stat().st_size for p in partial.rglob("*.partial")] == [offset], "the bytes"
        )
        yield process


def kill_pull_at(belay, hub, offset):
    with pull_held_at(belay, hub, offset):
        pass
    assert_nothing_installed(belay)


def test_a_pull_reports_on_stderr_and_records_what_it_fetched(belay, hub, weights, assert_whole):
    result = belay("pull", "o/r")
    assert result.stdout == "" and f"downloaded {FILE} (300 KB)" in result.stderr
    assert_whole()
    [manifest] = belay.files("manifests").values()
    files = json.loads(manifest)["variants"][0]["download"]["files"]
    assert files == [{"name": FILE, "size": len(weights), "sha256": sha256(weights)}]


def test_cuts_are_resumed_for_as_long_as_they_make_progress(belay, hub, assert_whole):
    cuts = range(1000, 6000, 1000)
    hub.faults[FILE] = [Fault(cut_at=offset) for offset in cuts]
    belay("pull", "o/r")
    assert ranges(hub) == [None, *(f"bytes={offset}-" for offset in cuts)]
    assert_whole()


def test_a_pull_that_gets_nowhere_stops_and_the_next_resumes(belay, hub, assert_whole):
    hub.faults[FILE] = [Fault(cut_at=70_000)] * 100
    assert "stopped at 70000 of 300000 bytes" in belay.failure("pull", "o/r")
    assert_nothing_installed(belay)
    hub.faults.clear()
    belay("pull", "o/r")
    assert ranges(hub)[-1] == "bytes=70000-"
    assert_whole()


@pytest.mark.parametrize(
    ("has_ranges", "fault", "downloads"),
    [
        (True, Fault(), 2),
        (False, Fault(), 2),
        (True, Fault(range_shift=-500), 2),
        (True, Fault(range_shift=500), 3),
        (True, Fault(status=416), 3),
        (True, Fault(status=503), 3),
    ],
)
def test_a_killed_pull_is_resumed_whatever_the_server_makes_of_the_range(
    belay, hub, assert_whole, has_ranges, fault, downloads
):
    kill_pull_at(belay, hub, 100_000)
    hub.has_ranges, hub.faults[FILE] = has_ranges, [fault]
    belay("pull", "o/r")
    assert ranges(hub)[1] == "bytes=100000-" and len(ranges(hub)) == downloads
    assert_whole()


@pytest.mark.parametrize("size", [100_000, 300_000, 400_000])
def test_junk_in_a_partial_file_is_downloaded_again(belay, hub, assert_whole, size):
    kill_pull_at(belay, hub, 100_000)
    next(belay.home.rglob("*.partial")).write_bytes(bytes(size))
    belay("pull", "o/r")
    assert_whole()


def test_a_file_that_changed_on_the_hub_is_not_spliced(belay, hub, weights, assert_whole):
    hub.repositories["o/r"] = {FILE: weights[::-1]}
    kill_pull_at(belay, hub, 100_000)
    hub.repositories["o/r"] = {FILE: weights}
    belay("pull", "o/r")
    assert_whole()


@pytest.mark.parametrize(
    ("fault", "words"),
    [(Fault(flip_at=299_999), "fails its checksum"), (Fault(extra=b"!"), "runs past its size")],
)
def test_wrong_bytes_are_thrown_away(belay, hub, assert_whole, fault, words):
    hub.faults[FILE] = [fault]
    assert f"{FILE} {words}" in belay.failure("pull", "o/r")
    assert_nothing_installed(belay)
    assert belay.files("partial") == {}
    belay("pull", "o/r")
    assert_whole()


def test_a_folder_appears_only_when_all_of_it_is_checked(belay, hub, weights):
    files = hub.repositories["o/r"] = {
        "config.json": b"{}",
        "tokenizer.json": b"[]",
        "added_tokens.json": b"",
        "model.safetensors": weights,
    }
    hub.faults["tokenizer.json"] = [Fault(flip_at=0)]
    assert "git SHA-1" in belay.failure("pull", "o/r")
    assert belay.models() == belay.files("models") == {}
    belay("pull", "o/r")
    assert belay.files("models") == files
    assert len(hub.downloads("config.json")) == 1


def test_repeated_stalls_are_named(belay, hub, assert_whole):
    hub.faults[FILE] = [Fault(hold_at=0), Fault(status=503), Fault(status=503), Fault(hold_at=0)]
    assert "the last 1 seconds" in belay.failure("pull", "o/r", env={"HF_HUB_DOWNLOAD_TIMEOUT": 1})
    belay("pull", "o/r")
    assert_whole()


@pytest.mark.slow
def test_a_stall_is_cut_off_and_resumed(belay, hub, assert_whole):
    hub.faults[FILE] = [Fault(hold_at=1000)]
    belay("pull", "o/r", env={"HF_HUB_DOWNLOAD_TIMEOUT": 5})
    assert ranges(hub) == [None, "bytes=1000-"]
    assert_whole()


def test_a_full_disk_is_named_and_loses_nothing(belay, hub, assert_whole):
    result = subprocess.run(
        belay.command("pull", "o/r"),
        env=belay.environment(),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1 and "cannot write" in result.stderr
    assert_nothing_installed(belay)
    belay("pull", "o/r")
    assert ranges(hub)[-1] == "bytes=50000-"
    assert_whole()


def test_a_second_pull_waits_for_the_first(belay, hub, assert_whole):
    with pull_held_at(belay, hub, 1000) as first, pulling(belay, "hf.co/O/R") as second:
        assert "waiting for another pull" in second.stderr.readline()
        assert "being pulled" in belay.failure("remove", "o/r")
        hub.release.set()
        assert (first.wait(PATIENCE), second.wait(PATIENCE)) == (0, 0)
    assert len(hub.downloads()) == 1
    assert_whole()


def test_two_names_for_the_same_files_can_be_pulled_at_once(belay, hub, assert_whole):
    with pull_held_at(belay, hub, 1000) as first:
        belay("pull", "o/r:Q4_K_M")
        hub.release.set()
        assert first.wait(PATIENCE) == 0
    assert belay.paths("o/r") == belay.paths("o/r:Q4_K_M")
    assert_whole()


def test_remove_deletes_an_unfinished_download(belay, hub):
    kill_pull_at(belay, hub, 1000)
    belay("remove", "o/r")
    assert belay.files("partial") == {}


def test_an_installed_model_is_checked_offline_and_mended(belay, hub, weights, assert_whole):
    belay("pull", "o/r")
    hub.seen.clear()
    assert "already installed" in belay("pull", "o/r").stderr
    assert not hub.seen
    belay("add", "o/r", "o/r", "o/r")
    belay.paths("o/r")[0].write_bytes(weights[::-1])
    belay("pull", "o/r")
    assert len(belay.paths("o/r")) == 2
    assert_whole()


def test_force_replaces_the_model_only_when_the_new_one_is_whole(belay, hub, weights, assert_whole):
    belay("pull", "o/r")
    belay("pull", "o/r", "--force")
    assert len(hub.downloads()) == 2
    hub.repositories["o/r"] = {FILE: weights[::-1]}
    hub.faults[FILE] = [Fault(flip_at=5)]
    belay.failure("pull", "o/r", "--force")
    assert_whole()
    belay("pull", "--force", "o/r")
    assert belay.paths("o/r")[0].read_bytes() == weights[::-1]
    assert len(list((belay.home / "models").iterdir())) == 1


@pytest.mark.parametrize("has_tree", [True, False])
def test_the_token_goes_to_the_hub_alone(belay, hub, new_hub, assert_whole, has_tree):
    hub.has_tree = hub.has_blobs = has_tree
    hub.storage = new_hub()
    hub.storage.repositories = hub.repositories
    hub.storage.faults[FILE] = [Fault(cut_at=1000)]
    result = belay("pull", "o/r", env={"HF_TOKEN": "hf_made_up\r\n"})
    assert {seen.authorization for seen in hub.seen} == {"Bearer hf_made_up"}
    assert {seen.authorization for seen in hub.storage.seen} == {None}
    assert ranges(hub.storage) == [None, "bytes=1000-"]
    assert "hf_made_up" not in result.stderr + str(belay.files("manifests"))
    assert_whole()


def test_the_proxy_variables_are_honoured(belay, hub, new_hub):
    proxy = new_hub()
    proxy.repositories = hub.repositories
    belay("pull", "o/r", env={"http_proxy": proxy.url})
    assert proxy.downloads() and not hub.seen
    belay("pull", "o/r", "--force", env={"http_proxy": proxy.url, "NO_PROXY": "127.0.0.1"})
    assert hub.downloads()


def test_a_bad_network_is_named(belay, hub):
    hub.portal = True
    assert "not JSON" in belay.failure("pull", "o/r")
    assert "must start with" in belay.failure("pull", "o/r", env={"HF_ENDPOINT": "mirror"})
    assert "control character" in belay.failure("pull", "o/r", env={"HF_TOKEN": "a\r\nb: c"})
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        endpoint = f"http://me:secret@127.0.0.1:{deaf.getsockname()[1]}/"
        message = belay.failure("pull", "qwen3:0.6b", env={"HF_ENDPOINT": endpoint})
    assert "check the network" in message and "secret" not in message


@pytest.fixture
def secure_hub(new_hub, hub, tmp_path, monkeypatch):
    """A hub whose certificate is tmp_path/ca.pem, which nothing trusts yet."""
    if not shutil.which("openssl"):
        pytest.skip("making a certificate needs the openssl program")
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out ca.pem"
    names = "-subj /CN=hub -addext subjectAltName=IP:127.0.0.1"
    for command in (f"{make} {names}", "rehash ."):
        subprocess.run(["openssl", *command.split()], cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key")
    secure = new_hub(tls=tls)
    secure.repositories = hub.repositories
    monkeypatch.setenv("HF_ENDPOINT", secure.url)
    for name in CA_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    return secure


@pytest.mark.parametrize("variable", CA_VARIABLES)
def test_each_certificate_variable_is_honoured(belay, secure_hub, tmp_path, assert_whole, variable):
    assert "set CURL_CA_BUNDLE" in belay.failure("pull", "o/r")
    trusted = tmp_path if variable == "SSL_CERT_DIR" else tmp_path / "ca.pem"
    belay("pull", "o/r", env={variable: trusted})
    assert_whole()


def test_https_is_never_redirected_to_http(belay, secure_hub, hub, tmp_path):
    secure_hub.storage = hub
    belay.failure("pull", "o/r", env={"CURL_CA_BUNDLE": tmp_path / "ca.pem"})
    assert secure_hub.downloads() and not hub.seen
