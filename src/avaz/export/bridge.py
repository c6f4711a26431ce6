"""What the browser engine asks of Python. It runs under Pyodide, with the standard library alone."""

import json
from collections.abc import Callable
from typing import Any

from avaz import text as reading
from avaz.audio import subtitles as captions
from avaz.audio import wav
from avaz.errors import AvazError, InputError
from avaz.settings import MAX_SPEED, MIN_SPEED, check_settings
from avaz.speech import Word

Json = dict[str, Any]

_readers: dict[int, tuple[reading.Reader, float]] = {}


def call(name: str, arguments: str) -> str:
    """Both ways the values are JSON, which carries any string, lone surrogates included."""
    try:
        return json.dumps({"result": _FUNCTIONS[name](*json.loads(arguments))})
    except AvazError as error:
        return json.dumps({"refusal": str(error)})


def begin(key: int, text: str | None, vocab: list[str], letters: int, speed: float, options: Json) -> Json | None:
    """Start on a whole text, or on one that `feed` will give. Like `feed`, it returns `next_piece`."""
    check_settings(speed)
    lexicon, ssml, eager = (options.pop(name, None) for name in ("lexicon", "ssml", "eager"))
    for name in options:
        raise InputError(f"There is no option {name!r}. There are: speed, seed, lexicon, ssml, eager, signal.")
    if ssml and text is not None:
        reading.check_ssml(text)
    reader = reading.Reader(
        alphabet="".join(letter for letter in vocab if len(letter) == 1),
        max_letters=int(letters * speed),
        lexicon=_lexicon(lexicon),
        ssml=bool(ssml),
        eager=bool(eager),
    )
    _readers[key] = reader, speed
    if text is not None:
        reader.feed(text)
        reader.close()
    return next_piece(key)


def feed(key: int, fragment: str | None) -> Json | None:
    """None ends the text."""
    reader, _ = _readers[key]
    if fragment is None:
        reader.close()
    else:
        reader.feed(fragment)
    return next_piece(key)


def next_piece(key: int) -> Json | None:
    reader, speed = _readers[key]
    if (piece := reader.next_piece()) is None:
        return None
    return {
        "words": [word._asdict() for word in piece.words],
        "pause": piece.pause,
        "speed": min(max(speed * piece.rate, MIN_SPEED), MAX_SPEED),
        "gainDb": piece.gain_db,
        "marks": piece.marks,
    }


def drop(key: int) -> None:
    _readers.pop(key, None)


def readings(text: str, lexicon: object) -> list[Json]:
    return [item._asdict() for item in reading.explain(text, lexicon=_lexicon(lexicon))]


def subtitles(text: str, words: list[Json], kind: str) -> str:
    if kind not in ("srt", "vtt"):
        raise InputError(f"The subtitle format must be srt or vtt, not {kind!r}.")
    cues = captions.cues([Word(word["text"], word["start"], word["end"], tuple(word["span"])) for word in words], text)
    return captions.srt(cues) if kind == "srt" else captions.vtt(cues)


def wav_header(sample_rate: int, data_bytes: int) -> list[int]:
    return list(wav.wav_header(sample_rate, data_bytes=data_bytes))


def _lexicon(entries: object) -> reading.Lexicon | None:
    if not entries:
        return None
    if not isinstance(entries, dict) or not all(isinstance(spoken, str) for spoken in entries.values()):
        raise InputError("The lexicon must be an object that maps written words to spoken ones.")
    return reading.Lexicon(entries)


_FUNCTIONS: dict[str, Callable[..., object]] = {
    function.__name__: function for function in (begin, feed, next_piece, drop, readings, subtitles, wav_header)
}
