"""Turns what a user calls a voice into a loaded one."""

import os
from collections.abc import Callable
from pathlib import Path

from avaz.errors import VoiceError, VoiceUnavailableError
from avaz.voices.lightning import ACOUSTIC_FILE, read_lightning
from avaz.voices.native import MANIFEST_FILE, read_native
from avaz.voices.voice import Voice

MINI_FOLDER = Path(__file__).parent / "mini"


def load_voice(voice: str | os.PathLike[str] | None = None) -> Voice:
    voice = voice or os.environ.get("AVAZ_VOICE") or "ema"
    if voice == "ema":
        raise VoiceUnavailableError("The voice ema is not downloaded. Run `avaz voices download ema`, or use mini.")
    folder = MINI_FOLDER if voice == "mini" else Path(voice)
    if (folder / MANIFEST_FILE).is_file():
        return read_native(folder)
    if (folder / ACOUSTIC_FILE).is_file():
        return Voice(folder.resolve().name, read_lightning(folder))
    raise VoiceError(f"{folder} holds no voice.")


def load_voice_or_mini(voice: str | os.PathLike[str] | None, notify: Callable[[str], None]) -> Voice:
    try:
        return load_voice(voice)
    except VoiceUnavailableError as error:
        if voice or os.environ.get("AVAZ_VOICE"):
            raise
        notify(str(error))
        return load_voice("mini")
