import pytest

from support import embedders


@pytest.fixture(scope="session")
def minilm():
    return embedders.minilm()


@pytest.fixture
def embedder(tmp_path):
    """embedder(name) writes a folder with one of embedders.TINY."""
    return lambda name: embedders.write_embedder(name, tmp_path / name)
