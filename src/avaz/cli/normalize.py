"""`avaz normalize`: print how a text will be read."""

import io
import sys
from typing import Annotated

import typer

from avaz.cli.options import FileOption, LexiconOption, SsmlOption, TextArgument, read_input, read_lexicon


def normalize(
    text: TextArgument = None,
    file: FileOption = None,
    lexicon: LexiconOption = None,
    ssml: SsmlOption = False,
    explain: Annotated[bool, typer.Option("--explain", help="Show which rule read what.")] = False,
) -> None:
    """Print a text as it will be read aloud."""
    from avaz import text as reading

    text, own = read_input(text, file), read_lexicon(lexicon)
    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale's encoding may lack Turkish letters
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    if not explain:
        print(reading.normalize(text, lexicon=own, ssml=ssml))
        return
    for item in reading.explain(text, lexicon=own, ssml=ssml):
        doubt = "?" if item.doubtful else ""
        print(f"{item.span[0]}-{item.span[1]}\t{item.rule}{doubt}\t{' '.join(item.written.split())}\t{item.spoken}")
