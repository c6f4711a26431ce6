"""Users' text files, in the encodings that Turkish is saved in."""

import math
import os
import re
from collections.abc import Mapping
from pathlib import Path

from avaz import text as reading
from avaz.errors import InputError
from avaz.text import Lexicon

LexiconSource = Lexicon | Mapping[str, str] | str | os.PathLike[str]

# Unrestricted, the detector takes most short Turkish files for another language's code page.
# They are in order of proof: valid UTF-8 is UTF-8, however odd the detector finds its characters.
_ENCODINGS = ["utf_8", "utf_16", "cp1254", "utf_16_le", "utf_16_be"]


def _is_text(text: str, encoding: str) -> bool:
    """Unmarked UTF-16 gives control characters when read as bytes, and other scripts in the wrong byte order."""
    if encoding.startswith("utf_16_") and len(re.sub("[\t-ſ]+", "", text)) * 2 >= len(text):
        return False
    return "\0" not in text and "\1" not in text


def decode_text(data: bytes, source: str) -> str:
    """Decode UTF-8, UTF-16 or Windows-1254. `source` names the bytes in the error."""
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    texts = (match for match in matches if _is_text(str(match), match.encoding))
    match = min(texts, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None:
        raise InputError(f"{source} is not text in UTF-8, UTF-16 or Windows-1254. Save it as UTF-8.")
    return str(match)


def read_text(path: str | os.PathLike[str]) -> str:
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}. Check the path.") from None
    return decode_text(data, str(path))


def load_lexicon(source: LexiconSource) -> Lexicon:
    """Compile a mapping or read a lexicon file. A `Lexicon` is returned as it is."""
    if isinstance(source, Lexicon):
        return source
    if isinstance(source, str | os.PathLike):
        return Lexicon.parse(read_text(source), str(source))
    return Lexicon(source)


def normalize(text: str, *, lexicon: LexiconSource | None = None, ssml: bool = False) -> str:
    """Return `text` as a voice will say it. `lexicon` is a `Lexicon`, a mapping or a file's path."""
    return reading.normalize(text, lexicon=None if lexicon is None else load_lexicon(lexicon), ssml=ssml)
