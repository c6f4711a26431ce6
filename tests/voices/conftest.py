import shutil

import pytest

from tests.standin import write_standin
from tests.voices.support import TINY_ACOUSTIC, TINY_DECODER


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """An empty store and no chosen voice."""
    monkeypatch.setenv("AVAZ_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("AVAZ_VOICE", raising=False)


@pytest.fixture(scope="session")
def tiny_original(tmp_path_factory):
    return write_standin(tmp_path_factory.mktemp("tiny"), acoustic=TINY_ACOUSTIC, decoder=TINY_DECODER)


@pytest.fixture
def tiny(tiny_original, tmp_path):
    """A very small voice in EMA Lightning's layout, free to be damaged."""
    return shutil.copytree(tiny_original, tmp_path / "tiny")
