"""The requests and replies of our own API."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from avaz.serve.encoding import FormatName
from avaz.settings import DEFAULT_SAMPLE_RATE, MAX_SPEED, MIN_SPEED, SAMPLE_RATES

MAX_LEXICON_ENTRIES = 5000
MAX_FIELDS = 32
MAX_SEED = 2**53 - 1  # JavaScript's largest whole number


def _known_rate(rate: int) -> int:
    if rate not in SAMPLE_RATES:
        raise ValueError(f"choose one of {', '.join(map(str, SAMPLE_RATES))}")
    return rate


def _small_lexicon(entries: object) -> object:
    if isinstance(entries, dict) and len(entries) > MAX_LEXICON_ENTRIES:
        raise ValueError(f"give at most {MAX_LEXICON_ENTRIES} entries")
    return entries


Speed = Annotated[float, Field(ge=MIN_SPEED, le=MAX_SPEED, strict=True)]
Seed = Annotated[int, Field(ge=0, le=MAX_SEED, strict=True)]
# Asking for a length also makes pydantic refuse half a surrogate pair, which can't be written as UTF-8.
Text = Annotated[str, Field(min_length=0)]
Phrase = Annotated[str, Field(max_length=1000)]
Seconds = Annotated[float, Field(ge=0, le=1e6)]
Offset = Annotated[int, Field(ge=0)]


class Strict(BaseModel):
    """A misspelt field is an error, not a silent default."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _few_fields(cls, fields: object) -> object:
        """Sizes are checked first, here and below: pydantic would list every fault, while listeners wait."""
        if isinstance(fields, dict) and len(fields) > MAX_FIELDS:
            raise ValueError("too many fields")
        return fields


class Reading(Strict):
    lexicon: Annotated[dict[Phrase, Phrase], BeforeValidator(_small_lexicon)] | None = None
    """Written words and how to say them."""
    ssml: bool = False
    """Read the text as SSML."""


class Voicing(Reading):
    voice: str | None = None
    """An id from `/v1/voices`. By default, the first."""
    speed: Speed = 1.0
    seed: Seed | None = None
    """The same seed gives the same take. Random by default."""
    sample_rate: Annotated[int, AfterValidator(_known_rate)] = DEFAULT_SAMPLE_RATE
    """48000, 44100, 24000, 22050, 16000 or 8000. G.711 is always 8000, and Opus takes the next rate that it has."""
    format: FormatName = "wav"


class TimedSpeechRequest(Voicing):
    model_config = ConfigDict(json_schema_extra={"examples": [{"text": "Toplantı 14:30'da başlıyor.", "seed": 0}]})

    text: Annotated[str, Field(min_length=1)]


class SpeechRequest(TimedSpeechRequest):
    stream: bool = True
    """Send audio as it is made. If false, a whole file comes, with its length in its header."""


class ExplainRequest(Reading):
    text: Text


class TimedWord(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    text: Phrase
    """As it is spoken."""
    start: Seconds
    end: Seconds
    span: tuple[Offset, Offset]
    """Where it was written, in Unicode code points."""


class TimedMark(BaseModel):
    name: str
    time: float


class TimedSpeech(BaseModel):
    voice: str
    seed: int
    format: FormatName
    sample_rate: int
    duration: float
    words: list[TimedWord]
    marks: list[TimedMark]
    audio: str = Field(description="The file, in base64.")


class SubtitlesRequest(Strict):
    text: Text
    """The text that was spoken."""
    words: Annotated[list[TimedWord], Field(fail_fast=True)]
    """Its words, as the server gave them."""
    format: Literal["srt", "vtt"] = "srt"


class Explained(BaseModel):
    span: tuple[int, int]
    written: str
    spoken: str
    rule: str
    doubtful: bool


class Explanation(BaseModel):
    items: list[Explained]


class VoiceInfo(BaseModel):
    id: str
    license: str
    credit: str


class VoiceList(BaseModel):
    default: str
    voices: list[VoiceInfo]
    max_text_characters: int


class ErrorDetail(BaseModel):
    message: str
    type: str
    param: str | None
    code: str


class ErrorReply(BaseModel):
    error: ErrorDetail
