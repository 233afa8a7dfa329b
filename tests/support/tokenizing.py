"""What the tokenizer's tests share: its driver, random text, and small tokenizers."""

import itertools
import json
import random
import subprocess
import unicodedata
from dataclasses import dataclass
from functools import cache

import gguf
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as pre

from support.program import PATIENCE
from support.tiny_vocabulary import CORPUS, SPACE_MARK, SPLIT_RULES


@dataclass
class Description:
    size: int
    bos: int
    eos: int
    adds_bos: bool
    adds_space: bool
    fingerprint: int
    pieces: list[bytes]
    control: set[int]
    stops: set[int]


class BelayTokenizer:
    """Belay's tokenizer for a GGUF file or a folder, through tests/drivers/tokenize.c."""

    def __init__(self, program, path):
        self.command = [program, path]

    def _run(self, *args, requests=(), statuses=(0,)):
        result = subprocess.run(
            [*self.command, *args],
            input=json.dumps(requests),
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE,
        )
        assert result.returncode in statuses, result.stderr
        return result

    def encode_all(self, texts, **options):
        """A text is a string or bytes, or a list of them that alternates template and message."""
        requests = [{**_request(text), **options} for text in texts]
        return [json.loads(line) for line in self._run(requests=requests).stdout.splitlines()]

    def encode(self, text, **options):
        return self.encode_all([text], **options)[0]

    def error(self, text=""):
        (line,) = self._run(requests=[_request(text)], statuses=[1]).stderr.splitlines()
        return line

    def ends_cleanly(self, text):
        """Whether the text gets ids, or else an error of one line."""
        result = self._run(requests=[_request(text)], statuses=[0, 1])
        return len(result.stderr.splitlines()) == result.returncode

    def describe(self):
        info = json.loads(self._run("describe").stdout)
        before, *tokens, after = info.pop("tokens")
        assert before == after == ["", 0, 0]  # ids out of range
        return Description(
            **info,
            pieces=[bytes.fromhex(piece) for piece, _, _ in tokens],
            control={i for i, (_, control, _) in enumerate(tokens) if control},
            stops={i for i, (_, _, stop) in enumerate(tokens) if stop},
        )


def _request(text):
    parts = text if isinstance(text, list) else [text]
    parts = [part.encode() if isinstance(part, str) else part for part in parts]
    marks = "".join(f"0{i % 2}" * len(part) for i, part in enumerate(parts))
    return {"text": b"".join(parts).hex(), "marks": marks if isinstance(text, list) else None}


def assert_same_ids(ours, reference, texts):
    for text, ids in zip(texts, ours.encode_all(texts), strict=True):
        assert ids == reference.encode(text, add_special_tokens=False).ids, ascii(text)


_SPACES = [" ", " ", " ", "  ", "\n", "\n\n", "\r\n", "\t", *"\v\f\x1c\x85\xa0\u180e\u2028\u3000"]
_ODDITIES = [
    *["'s", "'T", "'re", "'LL", "'ſ", "/", "...", "?!", "$+", "_", "\0", "\x04", "\x7f", "\xad"],
    *["1", "2024", "1234567", "²", "٣٤", "Ⅷ", "HTTPServer", "ǅa", "ÉCOLE", "中文。", "ﬁ", "\u212b"],
    *["e\u0301", "\u0323\u0307", "\u0307\u0323", "\u0338", "\u1100\u1161\u11a8", "가\u11a7"],
    *["👩\u200d🔬", "🇫🇷", "\ufe0f", "\ufeff", "\ufffd", "\U0010ffff", "Ġ", "<0x41>", "<|", "|>"],
]


@cache
def _characters():
    """By category, those that every library's Unicode tables agree on: old and never reclassed."""
    groups = {}
    for character in map(chr, range(0x21000)):
        category = unicodedata.category(character)
        if category not in ("Cn", "Cs") and category == unicodedata.ucd_3_2_0.category(character):
            groups.setdefault(category, []).append(character)
    return list(groups.values())


def random_texts(seed, count, extra=()):
    rng = random.Random(seed)
    sources = [CORPUS.split()] * 2 + [_SPACES, _SPACES, _ODDITIES, list(extra) or _ODDITIES]

    def fragment():
        if rng.random() < 0.25:
            return "".join(rng.choices(rng.choice(_characters()), k=rng.randint(1, 3)))
        return rng.choice(rng.choice(sources))

    return ["".join(fragment() for _ in range(rng.randrange(25))) for _ in range(count)]


def as_json(tokenizer):
    return json.loads(tokenizer.to_str())


def _training_texts():
    return [CORPUS] * 20 + random_texts(0, 600)


@cache
def _trained_model(byte_level):
    """Trained on unsplit text, so that merges cross any boundary that a splitter gets wrong."""
    tokenizer = Tokenizer(models.BPE())
    if byte_level:
        tokenizer.pre_tokenizer = pre.ByteLevel(add_prefix_space=False, use_regex=False)
        alphabet = {"initial_alphabet": pre.ByteLevel.alphabet()}
    else:
        tokenizer.normalizer = normalizers.Replace(" ", SPACE_MARK)
        alphabet = {"limit_alphabet": 120}
    trainer = trainers.BpeTrainer(
        vocab_size=2500, max_token_length=8, show_progress=False, **alphabet
    )
    texts = [text.replace("\0", "").replace("<0x41>", "") for text in _training_texts()]
    tokenizer.train_from_iterator(texts, trainer)
    model = as_json(tokenizer)["model"]
    return sorted(model["vocab"], key=model["vocab"].get), [tuple(m) for m in model["merges"]]


def _bpe(tokens, merges, **options):
    return Tokenizer(models.BPE({token: i for i, token in enumerate(tokens)}, merges, **options))


def byte_level_bpe(*steps, tokens=None, merges=None, **options):
    if tokens is None:
        tokens, merges = _trained_model(True)
        tokens = [*tokens, "Ġmountain", "Ġweather"]  # no merge makes these
    tokenizer = _bpe(tokens, merges, **options)
    tokenizer.pre_tokenizer = pre.Sequence(list(steps))
    return tokenizer


def sentencepiece_bpe(byte_fallback=True, fuse_unk=True):
    tokens, merges = _trained_model(False)
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *tokens]
    options = {"byte_fallback": byte_fallback, "fuse_unk": fuse_unk}
    tokenizer = _bpe(tokens, merges, unk_token="<unk>", **options)
    tokenizer.add_special_tokens(["<unk>", "<s>"])
    return tokenizer


BYTES = pre.ByteLevel(add_prefix_space=False, use_regex=False)
QWEN35_RULE = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}"
    r"| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# The GGUF architecture and pre-tokenizer of each family.
FAMILIES = {
    "gpt2": ("gpt2", "gpt-2"),
    "smollm2": ("llama", "smollm"),
    "llama3": ("llama", "llama-bpe"),
    "qwen2": ("qwen2", "qwen2"),
    "qwen35": ("qwen35", "qwen35"),
    "phi4-mini": ("phi3", "gpt-4o"),
    "phi3": ("phi3", "default"),
    "gpt-oss": ("gpt-oss", "gpt-4o"),
    "gemma3": ("gemma3", "default"),
    "gemma4": ("gemma4", "gemma4"),
}


def _add_bos(tokenizer, bos):
    special = [(bos, tokenizer.token_to_id(bos))]
    template = processors.TemplateProcessing(single=f"{bos} $A", special_tokens=special)
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])


def _add_phi_tokens(tokenizer, plain):
    roles = ["<|assistant|>", "<|system|>", "<|end|>", "<|user|>"]
    tokenizer.add_special_tokens(["<|endoftext|>", *(AddedToken(r, rstrip=True) for r in roles)])
    tokenizer.add_tokens([AddedToken(plain, rstrip=True, normalized=False)])


def _phi3():
    tokenizer = sentencepiece_bpe()
    steps = [normalizers.Prepend(SPACE_MARK), normalizers.Replace(" ", SPACE_MARK)]
    tokenizer.normalizer = normalizers.Sequence(steps)
    _add_phi_tokens(tokenizer, "</s>")
    _add_bos(tokenizer, "<s>")
    return tokenizer


HARMONY_TOKENS = ["<|start|>", "<|channel|>", "<|message|>", "<|end|>", "<|return|>", "<|call|>"]
GEMMA_TOKENS = {
    "gemma3": ["<bos>", "<eos>", "<start_of_turn>", "<end_of_turn>"],
    "gemma4": ["<bos>", "<eos>", "<|turn>", "<turn|>", "<|channel>", "<channel|>"],
}


def _gemma(family, tokens=None, merges=None):
    """With the stages of transformers' GemmaTokenizer."""
    options = {"unk_token": "<unk>", "byte_fallback": True, "fuse_unk": True}
    tokenizer = _bpe(tokens, merges, **options) if tokens else sentencepiece_bpe()
    tokenizer.normalizer = normalizers.Replace(" ", SPACE_MARK)
    tokenizer.pre_tokenizer = pre.Split(" ", "merged_with_previous")
    tokenizer.add_special_tokens(GEMMA_TOKENS[family])
    _add_bos(tokenizer, "<bos>")
    return tokenizer


def family_tokenizer(family, **vocabulary):
    """A tokenizer with the stages of this family, and a small vocabulary unless one is given."""
    if family == "phi3":
        return _phi3()
    if family in GEMMA_TOKENS:
        return _gemma(family, **vocabulary)
    rule = {**SPLIT_RULES, "qwen35": QWEN35_RULE}.get(FAMILIES[family][1])
    if rule is None:
        steps = [pre.Digits(individual_digits=True)] if family == "smollm2" else []
        steps.append(pre.ByteLevel(add_prefix_space=False))
    elif family == "phi4-mini":
        steps = [pre.Split(Regex(rule), "removed", invert=True), BYTES]
    else:
        steps = [pre.Split(Regex(rule), "isolated"), BYTES]
    tokenizer = byte_level_bpe(*steps, ignore_merges=family == "llama3", **vocabulary)
    if family == "llama3":
        tokenizer.add_special_tokens(["<|begin_of_text|>", "<|end_of_text|>", "<|eot_id|>"])
        _add_bos(tokenizer, "<|begin_of_text|>")
    elif family == "phi4-mini":
        _add_phi_tokens(tokenizer, "<|tool_call|>")
    elif family == "gpt-oss":
        tokenizer.add_special_tokens(["<|endoftext|>", *HARMONY_TOKENS])
    elif family == "gpt2":
        tokenizer.add_special_tokens([AddedToken("<|endoftext|>", normalized=True)])
    else:
        tokenizer.add_special_tokens(["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    if family.startswith("qwen"):
        tokenizer.normalizer = normalizers.NFC()
        tokenizer.add_tokens([AddedToken(t, normalized=False) for t in ("<think>", "</think>")])
    return tokenizer


def added_spellings(tokenizer):
    return [token.content for token in tokenizer.get_added_tokens_decoder().values()]


def gguf_metadata(tokenizer, family, padded_size=0):
    """The `tokenizer.ggml` entries that a converter would write."""
    model = as_json(tokenizer)["model"]
    added = tokenizer.get_added_tokens_decoder()
    tokens = [tokenizer.id_to_token(i) for i in range(tokenizer.get_vocab_size())]
    kinds = [
        "NORMAL" if i not in added else "CONTROL" if added[i].special else "USER_DEFINED"
        for i in range(len(tokens))
    ]
    padding = [f"[PAD{i}]" for i in range(len(tokens), padded_size)]
    metadata = {
        "model": "llama" if model["byte_fallback"] else "gpt2",
        "pre": FAMILIES[family][1],
        "eos_token_id": tokenizer.token_to_id("<|endoftext|>"),
        "tokens": tokens + padding,
        "token_type": [gguf.TokenType[kind].value for kind in kinds + ["UNUSED"] * len(padding)],
    }
    if family == "gemma4":
        metadata["model"] = "gemma4"
    elif model["byte_fallback"]:
        return metadata | {"scores": [-float(i) for i in range(len(metadata["tokens"]))]}
    return metadata | {"merges": [" ".join(pair) for pair in model["merges"]]}


def _write_gguf(path, metadata, architecture="llama", name="test"):
    """An entry of None is left out."""
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_name(name)
    adders = {
        str: writer.add_string,
        list: writer.add_array,
        bool: writer.add_bool,
        int: writer.add_uint32,
    }
    for key, value in metadata.items():
        if value is not None:
            adders[type(value)](f"tokenizer.ggml.{key}", value)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


class Loader:
    """Gives Belay's tokenizer for a path, or for files that it first writes."""

    def __init__(self, program, scratch):
        self._program, self._scratch = program, scratch
        self._names = itertools.count()

    def __call__(self, path):
        return BelayTokenizer(self._program, path)

    def folder(self, tokenizer, **files):
        """`tokenizer` is a Tokenizer or its JSON; config={...} writes config.json, and so on."""
        folder = self._scratch / f"folder{next(self._names)}"
        folder.mkdir()
        files["tokenizer"] = as_json(tokenizer) if isinstance(tokenizer, Tokenizer) else tokenizer
        for name, content in files.items():
            if content is not None:
                (folder / f"{name}.json").write_text(json.dumps(content))
        return self(folder)

    def gguf(self, metadata, **general):
        path = self._scratch / f"vocabulary{next(self._names)}.gguf"
        return self(_write_gguf(path, metadata, **general))

    def family(self, family, file_format):
        """Belay's tokenizer and Hugging Face's."""
        reference = family_tokenizer(family)
        if file_format == "json":
            return self.folder(reference), reference
        metadata = gguf_metadata(reference, family, reference.get_vocab_size() + 5)
        name = "Phi-3-like" if family.startswith("phi") else family
        return self.gguf(metadata, architecture=FAMILIES[family][0], name=name), reference
