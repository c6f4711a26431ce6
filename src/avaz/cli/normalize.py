"""`avaz normalize`: print how a text will be read."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from avaz.errors import InputError


def normalize(
    text: Annotated[str | None, typer.Argument(help="The text. Without it or --file, standard input is read.")] = None,
    file: Annotated[Path | None, typer.Option("--file", "-f", help="A text file to read.")] = None,
    lexicon: Annotated[Path | None, typer.Option(help="A file of your own readings: 'written = spoken'.")] = None,
    ssml: Annotated[bool, typer.Option("--ssml", help="Read the text as SSML.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Show which rule read what.")] = False,
) -> None:
    """Print a text as it will be read aloud."""
    from avaz import files
    from avaz import text as reading

    if text is not None and file is not None:
        raise InputError("Both a text and --file were given. Give one of them.")
    if file is not None:
        text = files.read_text(file)
    elif text is None:
        if sys.stdin.isatty():
            raise InputError("There is no text to read. Give it as an argument, with --file or on standard input.")
        text = files.decode_text(sys.stdin.buffer.read(), "Standard input")
    own = None if lexicon is None else files.load_lexicon(lexicon)
    if not explain:
        print(reading.normalize(text, lexicon=own, ssml=ssml))
        return
    for item in reading.explain(text, lexicon=own, ssml=ssml):
        doubt = "?" if item.doubtful else ""
        print(f"{item.span[0]}-{item.span[1]}\t{item.rule}{doubt}\t{' '.join(item.written.split())}\t{item.spoken}")
