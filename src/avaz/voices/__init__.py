"""Finding, checking, reading and writing voices."""

from avaz.voices.catalog import Listing, download_voice, list_voices, load_voice, load_voice_or_mini
from avaz.voices.native import save_voice
from avaz.voices.voice import Voice

__all__ = ["Listing", "Voice", "download_voice", "list_voices", "load_voice", "load_voice_or_mini", "save_voice"]
