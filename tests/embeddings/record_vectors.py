"""Rewrites recording.json. It needs torch and sentence-transformers, and tests on PYTHONPATH."""

import json
import tempfile
from pathlib import Path

import torch
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer
from transformers import AutoModel

from support import embedders


def entry(counts, vectors):
    return {"tokens": counts, "vectors": [[round(float(x), 6) for x in v] for v in vectors]}


def record_minilm():
    model = SentenceTransformer(str(embedders.minilm()), device="cpu")
    ids = model.tokenizer(embedders.TEXTS, truncation=True, max_length=model.max_seq_length)
    return entry([len(row) for row in ids["input_ids"]], model.encode(embedders.TEXTS))


@torch.no_grad()
def record_tiny(name, folder):
    embedders.write_embedder(name, folder)
    model = AutoModel.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    texts, vectors = [tokenizer.encode(text).ids for text in embedders.TINY_TEXTS], []
    for ids in texts:
        rows = model(torch.tensor([ids]), use_cache=False).last_hidden_state[0]
        vector = rows.mean(0) if name == "embeddinggemma" else rows[-1]
        for matrix in embedders.dense_layers(embedders.tiny_embedder(name)):
            vector = torch.from_numpy(matrix) @ vector
        vectors.append(vector / vector.norm())
    return entry([len(ids) for ids in texts], vectors)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        found = {name: record_tiny(name, Path(scratch) / name) for name in embedders.TINY}
    found["minilm"] = record_minilm()
    embedders.RECORDING.write_text(json.dumps(found, separators=(",", ":")) + "\n")
