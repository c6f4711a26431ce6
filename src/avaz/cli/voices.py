"""`avaz voices`: list, download and convert voices."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.callback(invoke_without_command=True)
def voices(context: typer.Context) -> None:
    """List the voices, or download or convert one."""
    if context.invoked_subcommand:
        return
    from avaz.voices import list_voices

    rows = [("NAME", "SIZE", "LICENCE", "DOWNLOADED")] + [
        (voice.name, f"{voice.size / 1e6:.1f} MB", voice.license, "yes" if voice.downloaded else "no")
        for voice in list_voices()
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        typer.echo("  ".join(map(str.ljust, row, widths)).rstrip())


@app.command()
def download(
    voice: Annotated[str | None, typer.Argument(help="ema or a Hub id. Without it: AVAZ_VOICE, or else ema.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Download it again, to follow a branch that moved.")] = False,
) -> None:
    """Download and check a voice, so that it works offline."""
    from avaz.voices import download_voice

    typer.echo(f"Ready to use offline: {download_voice(voice, force=force)}")


@app.command()
def convert(
    voice: Annotated[str, typer.Argument(help="ema, mini, a folder or a Hub id.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a voice that is already there.")] = False,
) -> None:
    """Write a voice in avaz's own layout: voice.json and safetensors."""
    from avaz.voices import load_voice, save_voice

    save_voice(load_voice(voice), output, overwrite=overwrite)
    typer.echo(f"Wrote {output}")
