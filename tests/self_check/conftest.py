import shutil
from functools import partial

import pytest

from support.checking import TEXT, check_model
from support.editable import EditableModel
from support.program import BUILD, built


@pytest.fixture(scope="session")
def check():
    """From the plain build: under the sanitizers, a real model takes too long."""
    return partial(check_model, built(BUILD / "tests" / "check_model"))


@pytest.fixture(scope="session")
def editable(smollm, tmp_path_factory):
    model = EditableModel(smollm, tmp_path_factory.mktemp("editable") / "model")
    yield model
    shutil.rmtree(model.folder)


@pytest.fixture(scope="session")
def sound(check, smollm):
    return check(smollm, text=TEXT)
