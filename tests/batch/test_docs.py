import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

from tests.books.editions import epub3
from tests.books.novel import CHAPTERS, novel


@pytest.mark.parametrize(("page", "made"), [("batch.md", "telephone/bekleyin.wav"), ("books.md", "sesli.epub")])
def test_the_examples_run(page, made, tmp_path, program):
    epub3(tmp_path, novel(1) | {CHAPTERS[0]: ["Wittgenstein geldi."]})
    text = (Path(__file__).parents[2] / "docs" / page).read_text("utf-8")
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "AVAZ_VOICE": "mini"}
    for script in re.findall(r"```sh\n(.*?)```", text, re.DOTALL):
        subprocess.run([program("bash"), "-ec", script], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / made).stat().st_size > 1000
