"""Output that looks like junk, from a sound model, is no fault."""

import base64
import itertools
import random
import re
from collections import Counter

import pytest

NOISE = base64.b64encode(random.Random(1).randbytes(90)).decode()
# An opening that the model continues in kind, and how to recognize such text.
OPENINGS = {
    "dots": ("Contents\n\nPreface" + " ." * 40, r"(?:\.\s*){12,}"),
    "base64": (f'<img src="data:image/png;base64,{NOISE}', r"[A-Za-z0-9+/]{12,}"),
    "Cyrillic": ("Рано утром мы вышли из дома и пошли к реке. Вода была", r"[\u0400-\u04ff]+"),
    "Chinese": ("今天早上我们去河边散步，看见很多人在钓鱼。我们", r"[\u4e00-\u9fff]+"),
    "Arabic": ("في الصباح ذهبنا إلى النهر وكان الماء", r"[\u0600-\u06ff]+"),
    "prose": ("The history of the bicycle begins", r"(?:[a-z]+ ){4,}"),
    "code": ("import sys\n\n\ndef parse(line):\n", r"(?m)^    .+"),
}


def complete(server, prompt, **settings):
    """The text and its length in tokens, from a reply that met no fault."""
    response = server.post("/v1/completions", {"prompt": prompt, **settings})
    assert response.status_code == 200, response.text
    reply = response.json()
    assert reply["belay"]["faults"] == []
    return reply["choices"][0]["text"], reply["usage"]["completion_tokens"]


@pytest.mark.parametrize(
    ("total", "each"), [(280, 40), pytest.param(100_000, 320, marks=pytest.mark.slow)]
)
def test_odd_output_raises_no_alarm(serve, smollm, total, each):
    server = serve(smollm, "--quantize", "q4_0", "--threads", 1)
    workers, tokens, characters = None, Counter(), Counter()
    for seed, (kind, (opening, pattern)) in enumerate(itertools.cycle(OPENINGS.items())):
        temperature = [0.7, 0, 1, 0.4, 1.3][seed // len(OPENINGS) % 5]
        text, count = complete(server, opening, seed=seed, temperature=temperature, max_tokens=each)
        workers = workers or server.worker_pids()
        tokens[kind] += count
        characters[kind] += sum(map(len, re.findall(pattern, text)))
        if tokens.total() >= total:
            break
    print(f"tokens: {dict(tokens)}\ncharacters of the kind: {dict(characters)}")
    assert server.worker_pids() == workers
    assert all(characters[kind] >= total / 100 for kind in OPENINGS)


def test_300_copies_of_one_token_raise_no_alarm(serve, smollm):
    """In the prompt, and then in the reply, where the cycle brings on a fresh self-check."""
    server = serve(smollm, "--quantize", "q4_0")
    assert complete(server, "x = " + "1" * 300, temperature=0, max_tokens=300) == ("1" * 300, 300)
