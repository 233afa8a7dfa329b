"""Here the program, its home and its models all lie in a folder that no code page can spell."""

import shutil

import pytest

from support.program import BUILD, Belay, built
from support.target import TARGET
from support.vendors import write_cpu_variant

ODD_NAME = "é 試験 Ж"


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("program") / ODD_NAME
    folder.mkdir()
    shutil.copy(TARGET.file(BUILD / "belay"), folder)
    return folder


@pytest.fixture
def folder(tmp_path):
    (tmp_path / ODD_NAME).mkdir()
    return tmp_path / ODD_NAME


@pytest.fixture
def belay(installed, folder):
    program = Belay(folder / "home")
    program.path = built(installed / "belay")
    return program


@pytest.fixture(scope="session")
def scripted(tmp_path_factory):
    """Says support.vendors.TEXT. It needs --no-self-check."""
    return write_cpu_variant(tmp_path_factory.mktemp("scripted") / ODD_NAME)
