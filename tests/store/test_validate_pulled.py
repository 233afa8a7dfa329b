"""`belay validate` holds a pulled model's files to what `pull` recorded."""

import json

from mock_hub import sha256


def test_a_pulled_file_that_has_changed(belay, hub, tiny_gguf):
    content = tiny_gguf().read_bytes()
    hub.repositories["o/tiny"] = {"tiny-F16.gguf": content}
    belay("pull", "o/tiny")
    belay("add", "alias", "o/tiny")
    (file,) = belay.paths("o/tiny")

    def validate(name):
        result = belay("validate", name, "--json", "--no-self-check", "--ctx-len", 8, check=False)
        (variant,) = json.loads(result.stdout)["model"]["variants"]
        first, *others = variant["checks"]
        assert (first["sha256"], first["pulled_sha256"]) == (
            sha256(file.read_bytes()),
            sha256(content),
        )
        assert all(row["result"] != "fail" for row in others)
        return result.returncode, first["result"]

    assert validate("o/tiny") == (0, "pass")
    # The lowest bit of one weight: nothing but the hash could tell.
    file.write_bytes(content[:-64] + bytes([content[-64] ^ 1]) + content[-63:])
    assert validate("o/tiny") == validate("alias") == (1, "fail")
    belay("pull", "o/tiny")
    assert validate("o/tiny") == (0, "pass")
