"""A copy of a real model that tests change in place."""

import json
import shutil
from contextlib import contextmanager

import numpy as np

from support.tiny import decode, encode, write_json

SHORT_NAMES = {
    "embedding": "embed_tokens",
    "output_norm": "norm",
    "attention_norm": "input_layernorm",
    "ffn_norm": "post_attention_layernorm",
    **{name: f"self_attn.{name}_proj" for name in "qkvo"},
    **{name: f"mlp.{name}_proj" for name in ("gate", "up", "down")},
}


class EditableModel:
    """A Llama folder with one file of BF16 weights. model["q", 3] is layer 3's query matrix."""

    def __init__(self, source, folder):
        self.folder = shutil.copytree(source, folder, ignore=shutil.ignore_patterns(".*"))
        self.config = json.loads((folder / "config.json").read_text("utf-8"))
        file = np.memmap(folder / "model.safetensors", mode="r+")
        start = 8 + int(file[:8].view("<u8")[0])
        self._stored, self._originals = {}, {}
        for name, entry in json.loads(bytes(file[8:start])).items():
            if name != "__metadata__":
                data = file[start:][slice(*entry["data_offsets"])]
                self._stored[name] = data.view("<u2").reshape(entry["shape"])

    @staticmethod
    def _name(key):
        short, layer = key
        stem = "model" if layer is None else f"model.layers.{layer}"
        return f"{stem}.{SHORT_NAMES[short]}.weight"

    def __getitem__(self, key):
        return decode(np.asarray(self._stored[self._name(key)]))

    def __setitem__(self, key, values):
        name = self._name(key)
        self._originals.setdefault(name, np.array(self._stored[name]))
        self._stored[name][:] = encode(values.reshape(self._stored[name].shape), "BF16")

    def configure(self, **settings):
        write_json(self.folder / "config.json", self.config | settings)

    @contextmanager
    def changed(self, change):
        """The folder, as `change(self)` leaves it, until the block ends."""
        try:
            change(self)
            yield self.folder
        finally:
            self.configure()
            while self._originals:
                name, values = self._originals.popitem()
                self._stored[name][:] = values
