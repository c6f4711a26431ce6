"""The examples in the docs, so that tests can run them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def examples(page, language):
    """The fenced blocks of a language, in a page named from the repository's root."""
    blocks = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.S | re.M)
    assert blocks, f"{page} has no {language} example"
    return blocks
