from dataclasses import replace

import pytest

from avaz.voices import load_voice, save_voice
from tests.serve.running import running_server
from tests.serve.support import KEY, SECOND_VOICE


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """No key and the default limits, with two voices, a lexicon and Wyoming."""
    folder = tmp_path_factory.mktemp("serve")
    save_voice(replace(load_voice("mini"), name=SECOND_VOICE), folder / "second")
    (folder / "lexicon.txt").write_text("XQZ = firmamız\n", encoding="utf-8")
    options = ("--wyoming-port", 0, "--lexicon", folder / "lexicon.txt")
    with running_server(*options, voices=("mini", folder / "second")) as running:
        yield running


@pytest.fixture(scope="session")
def strict():
    """A key, three seats and small limits."""
    options = (
        *("--wyoming-port", 0, "--allow-origin", "https://app.example"),
        *("--max-text", 4000, "--max-body", 20_000, "--max-connections", 30),
        *("--stall-timeout", 1, "--idle-timeout", 2),
    )
    with running_server(*options, api_key=KEY, capacity=4) as running:
        yield running
