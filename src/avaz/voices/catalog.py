"""Turns what a user calls a voice into a loaded one."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from avaz.atomic import StrPath
from avaz.errors import VoiceError, VoiceUnavailableError
from avaz.voices.lightning import ACOUSTIC_FILE, DECODER_FILE, read_lightning
from avaz.voices.native import MANIFEST_FILE, read_manifest, read_native
from avaz.voices.store import HubSource, stored_sources, verify
from avaz.voices.voice import UNKNOWN_LICENSE, Voice, reading

MINI_FOLDER = Path(__file__).parent / "mini"
EMA = HubSource(
    name="ema",
    repo="canberkkkkkk/ema-lightning",
    revision="7a6ba1ad216bb2f1da9863f80ac8770a6a807632",
    pins={
        ACOUSTIC_FILE: "95aec03dafbe0e1d69bca774ab597c779464729a14bc99bfcb52480090c7dfe6",
        DECODER_FILE: "9595819b173f411340f63d11332695121a97f8bf1f6d8b6fef0b21cf99c7ad67",
    },
)
EMA_BYTES = 22_285_878 + 12_103_269
EMA_LICENSE = "Apache-2.0"
EMA_CREDIT = "EMA Lightning by Canberk Aslan"

# The longest silence to bear from the Hub, in seconds.
PATIENCE = 15.0
PATIENCE_BEFORE_MINI = 2.0


@dataclass(frozen=True)
class Listing:
    """A voice, described without loading it. `size` is in bytes."""

    name: str
    size: int
    license: str
    downloaded: bool


def load_voice(voice: StrPath | None = None) -> Voice:
    """Load `ema`, `mini`, a folder or a Hub id, downloading it if need be. None is AVAZ_VOICE, or else `ema`."""
    return _load(_locate(voice), PATIENCE)


def load_voice_or_mini(voice: StrPath | None, notify: Callable[[str], None]) -> Voice:
    """As `load_voice`, but if no voice was chosen and `ema` can't be downloaded, tell `notify` and use `mini`."""
    if _chosen(voice) is not None:
        return load_voice(voice)
    try:
        return _load(EMA, PATIENCE_BEFORE_MINI)
    except VoiceUnavailableError as error:
        notify(
            f"Using the small, robotic voice mini, because ema can't be downloaded ({error.__cause__}). "
            "To get it, run `avaz voices download ema`."
        )
        return load_voice("mini")


def download_voice(voice: StrPath | None = None, *, force: bool = False) -> Path:
    """Make sure that a voice is on this machine, undamaged and loadable, and return its folder."""
    place = _locate(voice)
    if isinstance(place, Path):
        _load(place, PATIENCE)
        return place
    if force or not _is_usable(place):
        _download(place, PATIENCE)
        _load(place, PATIENCE)
    return place.folder


def list_voices() -> list[Listing]:
    """The voices that avaz knows by name, then those downloaded by Hub id."""
    listings = [Listing("ema", EMA_BYTES, EMA_LICENSE, EMA.is_downloaded), _listing("mini", MINI_FOLDER)]
    return listings + [_listing(s.name, s.folder) for s in stored_sources() if s.folder != EMA.folder]


def _listing(name: str, folder: Path) -> Listing:
    terms = UNKNOWN_LICENSE
    with suppress(VoiceError):
        terms = read_manifest(folder).license
    return Listing(name, sum(path.stat().st_size for path in folder.iterdir()), terms, downloaded=True)


def _chosen(voice: StrPath | None) -> StrPath | None:
    return (os.environ.get("AVAZ_VOICE") or None) if voice is None else voice


def _locate(voice: StrPath | None) -> Path | HubSource:
    voice = _chosen(voice)
    if voice in (None, "ema", EMA.repo, f"{EMA.repo}@{EMA.revision}"):
        return EMA
    if voice == "mini":
        return MINI_FOLDER
    if not isinstance(voice, str | os.PathLike):
        raise VoiceError(f"A voice is a name, a folder or a Hub id, not {type(voice).__name__}.")
    path = Path(os.path.expanduser(voice))  # noqa: PTH111 (Path's raises for an unknown user)
    if voice and os.path.lexists(path):
        return path.parent if path.name in (MANIFEST_FILE, ACOUSTIC_FILE) and not path.is_dir() else path
    # A path that starts in a local folder is mistyped, and its name is none of the Hub's business.
    if isinstance(voice, str) and (source := HubSource.parse(voice)) and not _starts_locally(path, source):
        return source
    raise VoiceError(
        f"There is no voice or folder called {os.fspath(voice)!r}. "
        "Give ema, mini, a voice's folder or a Hub id such as owner/name."
    )


def _starts_locally(path: Path, source: HubSource) -> bool:
    return path.parent.is_dir() and not source.is_downloaded


def _load(place: Path | HubSource, patience: float) -> Voice:
    if isinstance(place, Path):
        return _read_folder(place, "Get a fresh copy of the voice.")
    if not place.is_downloaded:
        _download(place, patience)
    verify(place)
    if place is EMA:
        return Voice("ema", read_lightning(place.folder, place.remedy), EMA_LICENSE, EMA_CREDIT)
    return replace(_read_folder(place.folder, place.remedy), name=place.name)


def _read_folder(folder: Path, remedy: str) -> Voice:
    with reading(folder, "Check its permissions."):
        if (folder / MANIFEST_FILE).exists():
            return read_native(folder, remedy)
        if (folder / ACOUSTIC_FILE).exists():
            return Voice(folder.resolve().name, read_lightning(folder, remedy))
    raise VoiceError(
        f"{folder} is not a voice. Give a folder that holds {MANIFEST_FILE}, or {ACOUSTIC_FILE} and {DECODER_FILE}."
    )


def _is_usable(source: HubSource) -> bool:
    try:
        verify(source, rehash=True)
        _load(source, PATIENCE)
    except VoiceError:
        return False
    return True


def _download(source: HubSource, patience: float) -> None:
    # Imported here, so that a voice already on disk never pays for the Hub's client.
    from avaz.voices.download import download
    from avaz.voices.hub import HubError

    try:
        download(source, patience)
    except HubError as error:
        raise VoiceUnavailableError(
            f"The voice {source.name} can't be downloaded ({error}). "
            f"Run `avaz voices download {source.name}` once that is mended, or choose the built-in voice mini."
        ) from error
