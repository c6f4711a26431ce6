"""File names that mean the same on Linux, macOS and Windows, and words matched as people type them."""

import re
import sys
import unicodedata

MAX_NAME_BYTES = 200
FORBIDDEN = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]')
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.IGNORECASE)


def name_fault(name: str) -> str | None:
    """Why `name` can't be a file's, if it can't."""
    if found := FORBIDDEN.search(name):
        return f"has {found[0]!r} in it"
    if name.startswith("."):
        return "begins with a dot"
    if _DEVICES.match(name):
        return "names a device on Windows"
    if spellable(name) != name:
        return "has letters that this system's locale lacks"
    if len(name.encode()) > MAX_NAME_BYTES:
        return f"is longer than {MAX_NAME_BYTES} bytes"
    return None


def spellable(name: str) -> str:
    """With _ for each letter that a file's name can't have under this locale."""
    encoding = sys.getfilesystemencoding()
    return name.encode(encoding, "replace").decode(encoding).replace("?", "_")


def folded(text: str) -> str:
    """Without case, accents or punctuation: "ÖN SÖZ:" is "on soz"."""
    letters = unicodedata.normalize("NFKD", text.replace("ı", "i")).casefold()
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"[\u0300-\u036f]", "", letters)))
