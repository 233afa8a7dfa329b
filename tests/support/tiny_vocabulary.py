"""Small tokenizers for the tiny models, in the styles of the real families."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

CHAT_TEMPLATE = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\\n' + message['content'] + '<|im_end|>\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)
END_OF_TURN = "<|im_end|>"
CHAT_TOKENS = ["<|endoftext|>", "<|im_start|>", END_OF_TURN]
MERGE_COUNT = 120
SPACE_MARK = "▁"

CORPUS = """
The user asks and the assistant answers, as the system tells it to. Hello there, what is the
weather like on the mountain this morning? The leader climbs while the second holds the rope, and
when the leader falls the rope holds. Then they rest, eat something, tell each other a story and
start again. One, two, three: the words of this short text are all that the tokenizer has seen.
"""

_CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SYMBOLS = r" ?[^\s\p{L}\p{N}]+"
SPLIT_RULES = {
    "llama-bpe": rf"{_CONTRACTIONS}|{_LEAD}\p{{L}}+|\p{{N}}{{1,3}}|{_SYMBOLS}[\r\n]*|{_SPACES}",
    "qwen2": rf"{_CONTRACTIONS}|{_LEAD}\p{{L}}+|\p{{N}}|{_SYMBOLS}[\r\n]*|{_SPACES}",
    "gpt-4o": rf"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTIONS}?|{_LEAD}{_UPPER}+{_LOWER}*"
    rf"{_CONTRACTIONS}?|\p{{N}}{{1,3}}|{_SYMBOLS}[\r\n/]*|{_SPACES}",
}


@dataclass(frozen=True)
class Vocabulary:
    style: str  # GGUF's name for the split rule, or "sentencepiece"
    tokens: list[str]
    merges: list[tuple[str, str]]
    control: list[str]
    bos: str | None  # put before plain text

    @property
    def is_sentencepiece(self):
        return self.style == "sentencepiece"

    def id(self, token):
        return self.tokens.index(token)

    def piece(self, token_id):
        """The bytes that a token stands for."""
        token = self.tokens[token_id]
        if not self.is_sentencepiece:
            return bytes(map(_byte_alphabet().index, token))
        if self.kind(token) == "BYTE":
            return bytes.fromhex(token[3:5])
        return token.replace(SPACE_MARK, " ").encode()

    def scores(self):
        """SentencePiece ranks merges by the score of their result."""
        rank = {left + right: i for i, (left, right) in enumerate(self.merges)}
        return [-float(rank.get(token, len(rank))) for token in self.tokens]

    def kind(self, token):
        """The token's type, as SentencePiece and GGUF both name it."""
        if token == "<unk>":
            return "UNKNOWN"
        if token in self.control:
            return "CONTROL"
        return "BYTE" if re.fullmatch("<0x..>", token) else "NORMAL"


def _byte_alphabet():
    """Byte-level BPE spells each byte as a printable character."""
    printable = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
    spare = iter(range(0x100, 0x200))
    return [chr(byte if byte in printable else next(spare)) for byte in range(256)]


def _learn_merges(space):
    words = [list(space + word) for word in re.findall("[A-Za-z]+", CORPUS)]
    merges = []
    for _ in range(MERGE_COUNT):
        pair = Counter(pair for word in words for pair in pairwise(word)).most_common(1)[0][0]
        merges.append(pair)
        for word in words:
            for i in reversed(range(len(word) - 1)):
                if tuple(word[i : i + 2]) == pair:
                    word[i : i + 2] = ["".join(pair)]
    return merges


@cache
def vocabulary(style):
    if style == "sentencepiece":
        merges = _learn_merges(SPACE_MARK)
        first = ["<unk>", "<s>", "</s>"]
        single = [f"<0x{byte:02X}>" for byte in range(256)] + [SPACE_MARK]
        single += sorted(set(CORPUS) - set(" \n"))
        bos, last = None, CHAT_TOKENS
    else:
        single = _byte_alphabet()
        merges = _learn_merges(single[ord(" ")])
        bos = "<|begin_of_text|>" if style == "llama-bpe" else None
        first, last = [], [bos, "<|eot_id|>", *CHAT_TOKENS] if bos else CHAT_TOKENS
    tokens = [*first, *single, *("".join(pair) for pair in merges), *last]
    assert len(set(tokens)) == len(tokens)
    return Vocabulary(style, tokens, merges, first + last, bos)


def _byte_level(use_regex):
    return {
        "type": "ByteLevel",
        "add_prefix_space": False,
        "trim_offsets": True,
        "use_regex": use_regex,
    }


def _byte_level_stages(style):
    if style == "smollm":
        steps = [{"type": "Digits", "individual_digits": True}, _byte_level(True)]
    else:
        pattern = {"Regex": SPLIT_RULES[style]}
        split = {"type": "Split", "pattern": pattern, "behavior": "Isolated", "invert": False}
        steps = [split, _byte_level(False)]
    return {
        "normalizer": {"type": "NFC"} if style == "qwen2" else None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "decoder": _byte_level(True),
    }


def _sentencepiece_stages():
    def replace(old, new):
        return {"type": "Replace", "pattern": {"String": old}, "content": new}

    prepend = {"type": "Prepend", "prepend": SPACE_MARK}
    strip = {"type": "Strip", "content": " ", "start": 1, "stop": 0}
    decoders = [replace(SPACE_MARK, " "), {"type": "ByteFallback"}, {"type": "Fuse"}, strip]
    return {
        "normalizer": {"type": "Sequence", "normalizers": [prepend, replace(" ", SPACE_MARK)]},
        "pre_tokenizer": None,
        "decoder": {"type": "Sequence", "decoders": decoders},
    }


def _bos_processor(words):
    bos = {"SpecialToken": {"id": words.bos, "type_id": 0}}
    first, second = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    entry = {"id": words.bos, "ids": [words.id(words.bos)], "tokens": [words.bos]}
    return {
        "type": "TemplateProcessing",
        "single": [bos, first],
        "pair": [bos, first, bos, second],
        "special_tokens": {words.bos: entry},
    }


def tokenizer_json(words):
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    pieces = words.is_sentencepiece
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": words.id(token), "content": token, "special": True, **flags}
            for token in words.control
        ],
        **(_sentencepiece_stages() if pieces else _byte_level_stages(words.style)),
        "post_processor": _bos_processor(words) if words.bos else None,
        "model": {
            "type": "BPE",
            "unk_token": "<unk>" if pieces else None,
            "fuse_unk": pieces,
            "byte_fallback": pieces,
            "ignore_merges": words.style == "llama-bpe",
            "vocab": {token: i for i, token in enumerate(words.tokens)},
            "merges": [" ".join(pair) for pair in words.merges],
        },
    }


def chat_template(words):
    return ("{{ bos_token }}" if words.bos else "") + CHAT_TEMPLATE


def tokenizer_config(words):
    classes = {"sentencepiece": "LlamaTokenizer", "llama-bpe": "PreTrainedTokenizerFast"}
    return {
        "tokenizer_class": classes.get(words.style, "GPT2Tokenizer"),
        "add_bos_token": words.bos is not None,
        "bos_token": words.bos,
        "eos_token": END_OF_TURN,
        "chat_template": chat_template(words),
    }
