"""SmolLM2-135M-Instruct, as Microsoft's tools export it, behaves like the unsplit model."""

import pytest

from support import exports
from support.exports_oracle import Trial, linked_copy, unsplit
from support.rig import UNCHECKED
from support.tiny_onnx import edit_config

pytestmark = pytest.mark.slow

TOLERANCE = 1e-3
OWN_CONTEXT, ODD_CONTEXT = 8192, 333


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


def test_every_prompt_length_on_a_cold_cache(start, folder):
    trial = start(folder)
    trial.cold(range(1, 201))
    assert trial.errors().max() < TOLERANCE


def test_second_turn_and_rewind(start, folder):
    trial = start(folder)
    trial.turns_and_rewinds([4, 61, 64, 100])
    assert trial.errors().max() < TOLERANCE


def test_last_slot_of_its_own_context(start, folder):
    trial = start(folder)
    trial.last_slot(OWN_CONTEXT)
    assert trial.errors().max() < TOLERANCE


def test_last_slot_of_a_context_that_is_not_whole_windows(start, folder, tmp_path):
    lengths = {"model.context_length": ODD_CONTEXT, "search.max_length": ODD_CONTEXT}
    trial = start(edit_config(linked_copy(folder, tmp_path / "short"), lengths))
    trial.last_slot(ODD_CONTEXT)
    assert trial.errors().max() < TOLERANCE
