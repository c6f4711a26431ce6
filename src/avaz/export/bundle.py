"""The part of avaz that runs under Pyodide, as a zip file: `python -m avaz.export.bundle FILE`."""

import io
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

PACKAGE = Path(__file__).parent.parent
MODULES = (
    "__init__",
    "atomic",
    "errors",
    "settings",
    "speech",
    "audio/__init__",
    "audio/formats",
    "audio/subtitles",
    "audio/wav",
    "audio/written",
    "export/__init__",
    "export/bridge",
)


def python_bundle() -> bytes:
    sources = [*(PACKAGE / f"{module}.py" for module in MODULES), *files_under(PACKAGE / "text")]
    contents = {path.relative_to(PACKAGE.parent).as_posix(): path.read_bytes() for path in sources}
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in contents.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)  # undated, so that builds repeat
    return packed.getvalue()


def files_under(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in path.relative_to(folder).parts):
            yield path


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(python_bundle())
