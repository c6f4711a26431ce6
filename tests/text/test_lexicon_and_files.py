import re
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from avaz import files
from avaz.cli.normalize import normalize as command
from avaz.errors import InputError
from avaz.text import Lexicon, normalize
from tests import manual

ENTRIES = {"Nginx": "encin iks", "New York": "nü york", "US": "yu es", "C#": "si şarp", "Gen. Md.": "genel müdür"}
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1254"]


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("NGINX'den", "encin iksten"),
        ("nginxler", "encin iksler"),
        ("New York'ta New", "nü yorkta nyu"),
        ("US us", "yu es us"),
        ("C#'ı", "si şarpı"),
        ("Gen. Md. Ali", "genel müdür ali"),
    ],
)
def test_lexicon(written, spoken):
    assert normalize(written, lexicon=ENTRIES) == spoken


@pytest.mark.parametrize(
    ("entries", "written", "spoken"),
    [
        ({"3.": "üçüncü"}, "3. kat ve 3 elma", "üçüncü kat ve üç elma"),
        ({"3": "üçlü", "3.": "üçüncü"}, "3. kat ve 3 elma", "üçüncü kat ve üçlü elma"),
        ({"3. kat": "çatı"}, "3. kat 3 kat pahalı", "çatı üç kat pahalı"),
        ({"Kon.": "konak"}, "Kon.'ta kon", "konakta kon"),
    ],
)
def test_an_entry_with_a_dot_needs_the_dot(entries, written, spoken):
    assert normalize(written, lexicon=entries) == spoken


def test_lexicon_file_round_trip():
    entries = ENTRIES | {"#etiket": "etiket", "a=b": "a be"}
    assert Lexicon.parse(Lexicon(entries).dumps()).entries == entries


@pytest.mark.parametrize("line", ["yalnız", "b =", "= b", "a = c", "# avaz lexicon 2"])
def test_a_bad_line_is_named(line):
    with pytest.raises(InputError, match=r"own\.txt, line 2"):
        Lexicon.parse(f"a = b\n{line}", "own.txt")


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_encodings_read_the_same(encoding):
    lines = (Path(__file__).parent / "sentences.txt").read_text(encoding="utf-8").splitlines()
    for line in [line.split(" => ")[0] for line in lines] + ["Işık", "Çığ düştü", "Şişli", "ağaç", "Günaydın", "5 €"]:
        if line.encode("cp1254", "replace").decode("cp1254") == line:
            assert files.decode_text(line.encode(encoding), "text") == line


def test_unreadable_files_are_refused(tmp_path):
    with pytest.raises(InputError, match="Can't read"):
        files.read_text(tmp_path / "missing.txt")
    with pytest.raises(InputError, match="not text"):
        files.decode_text(bytes(range(256)) * 3 + b"\x81", "image")


@pytest.mark.parametrize("data", [b"Merhaba\0 abi", b"Merhaba\0 abim", b"\0" * 64])
def test_text_with_stray_zero_bytes_is_not_taken_for_utf_16(data):
    with pytest.raises(InputError, match="not text"):
        files.decode_text(data, "text")


def test_command(tmp_path):
    app = typer.Typer()
    app.command()(command)
    (tmp_path / "own.txt").write_text("Şrk = şirket\r\n", encoding="cp1254")
    (tmp_path / "in.txt").write_text("Şrk 5 kg", encoding="utf-16")
    run = CliRunner().invoke
    assert (
        run(app, ["-f", str(tmp_path / "in.txt"), "--lexicon", str(tmp_path / "own.txt")]).output
        == "şirket beş kilogram\n"
    )
    assert run(app, [], input="3. kat").output == "üçüncü kat\n"
    assert run(app, ["--explain", "5 kg"]).output == "0-4\tmeasure\t5 kg\tbeş kilogram\n"
    assert files.normalize("Şrk'nin", lexicon=tmp_path / "own.txt") == "şirketin"


def test_the_manual_is_true():
    page = (manual.ROOT / "docs/text.md").read_text(encoding="utf-8")
    examples = re.findall(r"^\|[^|]+\| `(.+)` \| (.+) \|$", page.split("## Your own")[0], re.M)
    assert len(examples) > 10
    assert [(written, normalize(written)) for written, _ in examples] == examples
    exec("\n".join(manual.examples("docs/text.md", "python")), {})
