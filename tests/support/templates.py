"""Renders chat templates twice: with tests/drivers/render_template.c, and with transformers."""

import json
import subprocess
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from unittest.mock import patch

DATE = datetime(2028, 2, 29, 15, 4, 5, tzinfo=UTC)
HELLO = [{"role": "user", "content": "Hello"}]


def job(template, messages=HELLO, add_generation_prompt=True, date=DATE, **variables):
    return {
        "template": template,
        "messages": messages,
        "variables": variables,
        "bos_token": "<s>",
        "eos_token": "</s>",
        "add_generation_prompt": add_generation_prompt,
        "date": int(date.timestamp()),
    }


def render(program, jobs, launcher=()):
    """The driver's answer to each job."""
    lines = "".join(json.dumps(each) + "\n" for each in jobs).encode()
    done = subprocess.run([*launcher, program], input=lines, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(answers) == len(jobs)
    return answers


@cache
def _tokenizer():
    from tokenizers import Tokenizer, models
    from transformers import PreTrainedTokenizerFast

    empty = Tokenizer(models.BPE())
    return PreTrainedTokenizerFast(tokenizer_object=empty, bos_token="<s>", eos_token="</s>")


def reference(job):
    """What apply_chat_template returns, or the exception that it raises."""
    with patch("transformers.utils.chat_template_utils.datetime") as clock:
        clock.now.return_value = datetime.fromtimestamp(job["date"], UTC).replace(tzinfo=None)
        tokenizer = _tokenizer()
        try:
            return tokenizer.apply_chat_template(
                job["messages"],
                chat_template=job["template"],
                add_generation_prompt=job["add_generation_prompt"],
                tokenize=False,
                **job["variables"],
            )
        except Exception as error:
            return error


def assert_like_reference(job, answer):
    """Returns whether the job rendered."""
    from jinja2 import TemplateError

    expected = reference(job)
    if isinstance(expected, str):
        assert answer.get("text", answer) == expected
        return True
    assert answer.get("code") == "template_error", f"{answer}, but transformers: {expected!r}"
    if type(expected) is TemplateError:  # the template's own raise_exception
        assert " ".join(str(expected).split())[:200] in " ".join(answer["error"].split())
    return False


def bracketed(answer):
    """The text, with « and » around what is marked as coming from messages."""
    text = answer["text"].encode()
    for start, end in reversed(answer["marked"]):
        text = text[:start] + "«".encode() + text[start:end] + "»".encode() + text[end:]
    return text.decode()


def published_templates(folder):
    """Name and source of every template under the folder."""
    found = {path: path.read_text("utf-8") for path in folder.rglob("*.jinja*")}
    for path in folder.rglob("tokenizer_config.json"):
        found[path] = json.loads(path.read_text("utf-8"))["chat_template"]
    return {str(path.relative_to(folder)): source for path, source in sorted(found.items())}


SNIPPET_VARIABLES = {
    "n": 3,
    "s": "Héllo 🧗 wörld",
    "l": [3, 1, 2],
    "d": {"b": 1, "a": 2},
    "people": [
        {"name": "Cy", "age": 30, "pet": {"kind": "cat"}},
        {"name": "al", "age": 30},
        {"name": "Bo", "age": 4},
    ],
}


def snippets():
    """Each source in text/template_snippets.txt, and whether it should render."""
    text = (Path(__file__).parents[1] / "text" / "template_snippets.txt").read_text("utf-8")
    controls = str.maketrans("⏎␍⇥", "\n\r\t")
    return [
        (line.removeprefix("! ").translate(controls), not line.startswith("! "))
        for line in text.split("\n")
        if line and not line.startswith("# ")
    ]
