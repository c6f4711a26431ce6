import json
import re
from pathlib import Path

import pytest

from avaz.text import explain, normalize
from avaz.text.suffixes import attach

HERE = Path(__file__).parent
PLAIN_VOWELS = str.maketrans("âîû", "aiu")
CASES = [json.loads(line) for line in (HERE / "cases.jsonl").read_text(encoding="utf-8").splitlines()]  # model-labelled
SENTENCES = [
    pytest.param(
        *line.removeprefix("MISS ").rsplit(" => ", 1),
        marks=[pytest.mark.xfail(strict=True, reason="a known miss")] * line.startswith("MISS "),
        id=f"{path.stem}:{number}",
    )
    for path in [HERE / "sentences.txt", *sorted(HERE.glob("rounds/*.txt"))]
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines()[1:], 2)
]


def letters(text):
    return "".join(filter(str.isalpha, text.translate(PLAIN_VOWELS)))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["category"])
def test_case(case):
    reading = normalize(case["written"])
    assert letters(reading) in map(letters, case["spoken"])
    assert set(case.get("keep", ())) <= set(re.findall(r"\w+", reading))
    if "pause_after" in case:
        assert re.search(case["pause_after"] + r"[.,;:!?\n]", reading)


@pytest.mark.parametrize(("written", "spoken"), SENTENCES)
def test_sentence(written, spoken):
    reading = normalize(written.replace("\\n", "\n"))
    assert re.fullmatch(spoken.replace(" ", "").translate(PLAIN_VOWELS), letters(reading)), reading


@pytest.mark.parametrize(
    ("word", "suffix", "result"),
    [
        ("lira", "den", "liradan"),
        ("kuruş", "ye", "kuruşa"),
        ("kuruş", "nin", "kuruşun"),
        ("kuruş", "si", "kuruşu"),
        ("dört", "üncü", "dördüncü"),
        ("altı", "inci", "altıncı"),
        ("litre", "ın", "litrenin"),
        ("saat", "da", "saatte"),
        ("metre", "daki", "metredeki"),
        ("kilogram", "yle", "kilogramla"),
        ("türk lirası", "ye", "türk lirasına"),
    ],
)
def test_suffix_follows_the_spoken_word(word, suffix, result):
    assert attach(word, suffix) == result


def test_normalize_adds_no_dot():
    assert normalize("14:30'da 5 kg") == "on dört otuzda beş kilogram"


def test_explain_names_spans_rules_and_doubts():
    found = [(item.written, item.rule, item.doubtful) for item in explain("Schwartz XQZ için 5 TL'yi ödedi.")]
    assert found == [
        ("Schwartz", "word", True),
        ("XQZ", "letters", True),
        ("için", "word", False),
        ("5 TL'yi", "money", False),
        ("ödedi", "word", False),
    ]


def test_second_opinion_agrees_on_plain_numbers_and_dates():
    from normalizer_tr import Normalizer

    other = Normalizer()
    texts = [f"{number} kişi geldi" for number in range(1, 2_000_000, 7919)]
    texts += [f"tarih {day:02}.{day % 12 + 1:02}.{1990 + day}" for day in range(1, 29)]
    for text in texts:
        assert letters(normalize(text)) == letters(other.normalize(text).normalized_text.lower()), text
