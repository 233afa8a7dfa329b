"""SmolLM2-135M-Instruct, as Microsoft's tools export it, behaves like the unsplit model."""

import pytest

from support import exports
from support.exports_oracle import Trial, linked_copy, unsplit
from support.rig import UNCHECKED
from support.tiny_onnx import edit_config

pytestmark = pytest.mark.slow

TOLERANCE = 1e-3
CHOSEN_CONTEXT, OWN_CONTEXT = 1100, 333  # neither is whole windows


@pytest.fixture(params=["plain", "pipeline"])
def folder(request):
    return exports.plain("fp32") if request.param == "plain" else exports.pipeline()


@pytest.fixture
def start(rig, smollm):
    def serve(folder, options=UNCHECKED):
        rig.install(folder)
        return Trial(rig.serve(*options), unsplit(smollm))

    return serve


def test_chat_passes_the_self_check(start, folder):
    trial = start(folder, ["--threads", 1])
    answers = trial.chat("What is the capital of France?", "And of Italy?")
    assert "Paris" in answers[0] and "Rome" in answers[1]
    assert trial.errors().max() < TOLERANCE


def test_int4_export_chats_too(start):
    [answer] = start(exports.plain("int4"), ["--threads", 1]).chat("What is the capital of France?")
    assert "Paris" in answer


def test_every_prompt_length_on_a_cold_cache(start, folder):
    trial = start(folder)
    trial.cold(range(1, 201))
    assert trial.errors().max() < TOLERANCE


def test_second_turn_and_rewind(start, folder):
    trial = start(folder)
    trial.turns_and_rewinds([4, 61, 64, 100])
    assert trial.errors().max() < TOLERANCE


def test_last_slot_of_a_chosen_context(start, folder):
    trial = start(folder, [*UNCHECKED, "--ctx-len", CHOSEN_CONTEXT])
    trial.last_slot(CHOSEN_CONTEXT)
    assert trial.errors().max() < TOLERANCE


def test_last_slot_of_the_folders_own_context(start, folder, tmp_path):
    lengths = {"model.context_length": OWN_CONTEXT, "search.max_length": OWN_CONTEXT}
    trial = start(edit_config(linked_copy(folder, tmp_path / "short"), lengths))
    trial.last_slot(OWN_CONTEXT)
    assert trial.errors().max() < TOLERANCE
