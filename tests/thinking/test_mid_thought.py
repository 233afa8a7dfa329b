"""A reply survives its worker at any token of its thinking, and a thinker passes its checks."""

from dataclasses import replace

import pytest

from support.flm import VARIANT, Flm
from support.reciting import PLAIN, QUESTION, SPEAKERS
from support.rig import UNCHECKED, attempt, faults_of, served_by

ASKED = QUESTION[0]["content"]
THINKING, ANSWER = "The leader €\nclimbs.", "Ann holds"


def write(rig, folder, speaker, thinking=THINKING, dies_after=None):
    prompt = speaker.prompt()
    dies_at = dies_after and len(speaker.encode(prompt)) + dies_after
    line = speaker.line(prompt, speaker.says(thinking, ANSWER))
    return speaker.write(rig.folder / folder, line, dies_at=dies_at)


def ask(server, model="m", **settings):
    return attempt(server, "/api/chat", ASKED, stream=True, model=model, **settings)


def fail_over(rig, first, second, stride):
    """The replies, with the first variant dying after every `stride`th token."""
    spare = write(rig, "spare", second)
    server = rig.serve(*UNCHECKED)
    for step in range(1, len(first.encode(first.says(THINKING, ANSWER))), stride):
        rig.install(write(rig, f"dying{step}", first, dies_after=step), spare, name=f"m{step}")
        reply = ask(server, f"m{step}")
        assert faults_of(reply, "fault", "step") == [("crash", step)]
        assert [variant for variant, _ in served_by(reply)] == [1, 2]
        yield reply


PAIRS = [
    ("tags", "tags"),
    ("harmony", "harmony"),
    ("tags", "harmony"),
    ("harmony", "gemma"),
    ("gemma", "opened"),
    ("opened", "spelled tags"),
]


@pytest.mark.parametrize(
    ("first", "second", "stride"),
    [(*pair, 4) for pair in PAIRS]
    + [pytest.param(a, b, 1, marks=pytest.mark.slow) for a in SPEAKERS for b in SPEAKERS],
)
def test_another_variant_continues_in_its_own_syntax(rig, first, second, stride):
    for reply in fail_over(rig, SPEAKERS[first], SPEAKERS[second], stride):
        assert (reply.thinking, reply.text, reply.finish) == (THINKING, ANSWER, "stop")


def test_a_variant_that_cannot_think_answers(rig):
    replies = list(fail_over(rig, SPEAKERS["tags"], PLAIN, 4))
    assert all(THINKING.startswith(reply.thinking) and reply.text == ANSWER for reply in replies)
    assert len({reply.thinking for reply in replies}) > 2


def test_an_inherited_thought_survives_a_second_fault(rig):
    harmony = SPEAKERS["harmony"]
    within = len(harmony.encode("<|channel|>analysis<|message|>" + THINKING)) - 1
    rig.install(
        write(rig, "a", SPEAKERS["tags"], dies_after=5),
        write(rig, "b", harmony, dies_after=within),
        write(rig, "c", harmony),
    )
    reply = ask(rig.serve(*UNCHECKED))
    assert (reply.thinking, reply.text) == (THINKING, ANSWER)
    assert [variant for variant, _ in served_by(reply)] == [1, 2, 3]


LONG_THOUGHT = (
    "The user asks who leads, so I should look at the rope and see which of the two has tied in "
    "first, and then say the name of that one and nothing else at all."
)
TAGGED = f"<think>\n{LONG_THOUGHT}\n</think>\n\n{ANSWER}"


@pytest.mark.parametrize(
    "script",
    [{"reasoning": LONG_THOUGHT, "reply": ANSWER}, {"reply": TAGGED}],
    ids=["field", "tags"],
)
def test_a_vendors_thinking_is_split_and_continued(rig, script):
    flm = Flm(rig.folder)
    rig.install(VARIANT, write(rig, "cpu", SPEAKERS["harmony"], LONG_THOUGHT))
    server = rig.serve(*UNCHECKED, env=flm.env)
    flm.script(**script)
    reply = ask(server, think="high", options={"stop": ["rope", "olds"]})
    assert (reply.thinking, reply.text, len(served_by(reply))) == (LONG_THOUGHT, "Ann h", 1)
    assert (flm.requests()[-1]["think"], flm.requests()[-1]["reasoning_effort"]) == (True, "high")
    ask(server, think=False)
    assert "reasoning_effort" not in flm.requests()[-1]  # which would turn flm's thinking on

    flm.script(**script, fault="die", after=25)
    reply = ask(server)
    assert (reply.thinking, reply.text) == (LONG_THOUGHT, ANSWER)
    assert [variant for variant, _ in served_by(reply)] == [1, 2]


@pytest.mark.parametrize(("word", "is_sound"), [("maybe{} ", True), ("//// ", False)])
def test_a_vendor_may_think_through_its_whole_self_check(rig, word, is_sound):
    flm = Flm(rig.folder)
    flm.script(reasoning="".join(word.format(i * i) for i in range(500)))
    result = rig.belay("run", VARIANT, ASKED, "--max-tokens", 3, env=flm.env, check=False)
    assert ("failed the self-check" not in result.stderr) == is_sound == (result.returncode == 0)


SENTENCE = (
    "On Tuesday, Marta carried 47 green lanterns past a quiet violinist who counted copper spoons "
    "under the bridge"
)
PHRASES = (
    "Monday, Tuesday, Wednesday, Thursday, Friday, Saturday and Sunday. Brothers and sisters, "
    "husbands and wives. Romeo and Juliet, by William Shakespeare. Easier said than done. January, "
    "February, March, April, May. Only the tip of the iceberg. Einstein's theory of relativity. "
    "Like finding a needle in a haystack. Martin Luther King and the civil rights movement. Last "
    "but not least, thank you very much"
)


@pytest.mark.parametrize(
    ("path", "name", "lead"),
    [
        ("openai-gpt-oss-120b", "harmony", "<|start|>assistant<|channel|>final<|message|>"),
        ("Qwen3.5-4B", "opened", "<|im_start|>assistant\n<think>\n\n</think>\n\n"),
        ("google-gemma-4-31B-it", "gemma", "<|turn>model\n<|channel>thought\n<channel|>"),
    ],
    ids=["gpt-oss", "qwen3.5", "gemma4"],
)
def test_a_model_that_is_lost_outside_its_answer_is_sound(rig, test_data, smollm, path, name, lead):
    template = (test_data / f"llama.cpp/templates/{path}.jinja").read_text("utf-8")
    speaker = replace(SPEAKERS[name], template=template, base=smollm / "tokenizer.json")
    # Its copy goes wrong at the last word, which only a good knowledge of the phrases excuses.
    texts = SENTENCE.replace("bridge", "arch"), PHRASES
    copy, phrases = (speaker.encode(lead) + speaker.encode(text) for text in texts)
    # Two sound copies of it, which go wrong in different ways on the plain text of `validate`.
    plain = speaker.encode("The village stands where two rivers meet, and for most of the year")
    rig.install(
        speaker.write(rig.folder / "a", copy, phrases, cue=4),
        speaker.write(rig.folder / "b", copy, phrases, plain, cue=4),
    )
    assert "lost outside their template" in rig.belay("validate", "m").stdout
    unsound = speaker.write(rig.folder / "c", copy, cue=4)
    assert "failed the self-check" in rig.belay("run", unsound, ASKED, check=False).stderr
