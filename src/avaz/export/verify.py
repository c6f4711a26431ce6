"""Plays exported files with ONNX Runtime, and measures how far they are from the network itself."""

import json
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from numpy.typing import NDArray

from avaz.backends.plain import PlainOps
from avaz.errors import VoiceError
from avaz.export.graphs import DECODER, HALF_SOUND, MANIFEST, SOUND, STREAMING_DECODER, TEXT, Files
from avaz.models.ema import EmaModel, acoustic
from avaz.models.ema.decoder import decode
from avaz.models.ema.timeline import lay_out, letter_ids
from avaz.models.ops import Weights
from avaz.randomness import noise
from avaz.speech import Samples

TEXTS = ("evet.", "yarın sabah, öğleden önce görüşelim mi?")
DURATION_TOLERANCE = 1e-5
MIN_DECIBELS = 60.0
SPECTRUM_SECONDS = 0.02

Floats = NDArray[np.float32]


class OnnxVoice:
    """The stages of an exported voice, each on one unbatched sequence."""

    def __init__(self, model: EmaModel, files: Files) -> None:
        self._config, self._hop = replace(model.acoustic, letter_pos=True), model.decoder.hop
        self._lag = json.loads(files[MANIFEST])["decoder_lag"]
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.sessions = {
            name: onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
            for name, content in files.items()
            if name.endswith(".onnx")
        }

    def read(self, text: str) -> tuple[Floats, Floats]:
        """Each letter's features and duration."""
        features, durations = self._run(TEXT, ids=letter_ids(self._config, text)[None])
        return features[0], durations[0]

    def sound(self, text: str, features: Floats, durations: Floats, seed: int, graph: str = SOUND) -> Floats:
        timeline = lay_out(self._config, text, durations, 1.0)
        letters, frames = timeline.letters, timeline.frames
        fresh = noise(seed, 0, (len(self._config.times), timeline.length, self._config.latent_dim))
        inputs = {"cg": letters.position, "cw": letters.word, "fg": frames.position, "fw": frames.word}
        inputs |= {"h": features, "noise": fresh}
        latents: Floats = self._run(graph, **{name: each[None] for name, each in inputs.items()})[0][0]
        return latents

    def decode(self, latents: Floats) -> Samples:
        audio: Samples = self._run(DECODER, z=latents.T[None])[0][0]
        return audio

    def decode_in_chunks(self, latents: Floats, frames: int) -> Samples:
        """The first chunk is as short as the graph allows, and the others have `frames` frames."""
        chunks = np.split(latents, range(self._lag // self._hop + 1, len(latents), frames))
        state, made = np.zeros(0, np.float32), []
        for chunk in chunks:
            last = np.array([chunk is chunks[-1]])
            audio, state = self._run(STREAMING_DECODER, z=chunk.T[None], state=state, last=last)
            made.append(audio[0])
        return np.concatenate(made)

    def _run(self, graph: str, **inputs: NDArray[Any]) -> Any:
        return self.sessions[graph].run(None, {name: np.ascontiguousarray(each) for name, each in inputs.items()})


@dataclass(frozen=True)
class Differences:
    """Between the graphs and the network in NumPy, over all the texts."""

    durations: float
    """The largest, in frames; as a share of the duration where that is over one frame."""
    latents: float
    audio: float
    audio_decibels: float
    streamed_decibels: float
    half_distance: float
    """The log-spectral distance from float32's audio to float16's, in decibels."""
    seed_distance: float
    """The same between two seeds."""

    def lines(self) -> list[str]:
        return [
            f"{TEXT:20} durations differ by at most {self.durations:.0e}",
            f"{SOUND:20} latents differ by at most {self.latents:.0e}",
            f"{DECODER:20} audio differs by at most {self.audio:.0e} ({self.audio_decibels:.0f} dB)",
            f"{STREAMING_DECODER:20} audio agrees to {self.streamed_decibels:.0f} dB",
            f"{HALF_SOUND:20} spectrum is {self.half_distance:.2f} dB from float32's"
            f" (another seed's: {self.seed_distance:.2f} dB)",
        ]

    def check(self) -> None:
        sounds_right = self.audio_decibels >= MIN_DECIBELS and self.streamed_decibels >= MIN_DECIBELS
        if not (sounds_right and self.durations <= DURATION_TOLERANCE and math.isfinite(self.half_distance)):
            found = "; ".join(" ".join(line.split()) for line in self.lines())
            raise VoiceError(f"The graphs don't match this voice, so nothing was written ({found}). Please report it.")


def measure(model: EmaModel, files: Files, texts: tuple[str, ...] = TEXTS) -> Differences:
    voice, takes = OnnxVoice(model, files), []
    for text in texts:
        true_durations, true_latents, true_audio = _reference(model, text)
        features, durations = voice.read(text)
        # The true durations lay out both, or a word that lies on a half frame could be rounded two ways.
        latents = voice.sound(text, features, true_durations, 0)
        takes.append(
            (
                (durations - true_durations) / np.maximum(true_durations, 1),
                latents - true_latents,
                true_audio,
                voice.decode(latents),
                voice.decode_in_chunks(latents, 7),
                voice.decode(voice.sound(text, features, true_durations, 0, HALF_SOUND)),
                voice.decode(voice.sound(text, features, true_durations, 1)),
            )
        )
    durations, latents, true_audio, audio, streamed, half, reseeded = map(np.concatenate, zip(*takes, strict=True))
    window = round(SPECTRUM_SECONDS * model.decoder.sample_rate)
    return Differences(
        durations=float(np.abs(durations).max()),
        latents=float(np.abs(latents).max()),
        audio=float(np.abs(audio - true_audio).max()),
        audio_decibels=decibels(true_audio, audio),
        streamed_decibels=decibels(true_audio, streamed),
        half_distance=spectral_distance(audio, half, window),
        seed_distance=spectral_distance(audio, reseeded, window),
    )


def decibels(truth: Samples, other: Samples) -> float:
    """The ratio of signal to error."""
    signal, error = (np.square(x, dtype=np.float64).sum() + 1e-30 for x in (truth, other - truth))
    return float(10 * np.log10(signal / error))


def spectral_distance(first: Samples, second: Samples, window: int) -> float:
    """The root mean square difference of two log spectra in decibels, averaged over time."""

    def spectra(audio: Samples) -> Any:
        frames = np.lib.stride_tricks.sliding_window_view(audio, window)[:: window // 2]
        return 10 * np.log10(np.abs(np.fft.rfft(frames * np.hanning(window))) ** 2 + 1e-10)

    return float(np.sqrt(np.square(spectra(first) - spectra(second)).mean(axis=1)).mean())


def _reference(model: EmaModel, text: str) -> tuple[Floats, Floats, Samples]:
    ops, config, weights = PlainOps(), model.acoustic, Weights(model.acoustic_weights)
    features = acoustic.encode_text(ops, config, weights, letter_ids(config, text))
    durations = acoustic.frames_per_letter(ops, acoustic.predict_log_durations(ops, weights, features))
    timeline = lay_out(config, text, durations, 1.0)
    condition = acoustic.align(ops, config, weights, features, timeline.letters, timeline.frames)
    fresh = noise(0, 0, (len(config.times), timeline.length, config.latent_dim))
    latents = acoustic.sample(ops, config, weights, condition, list(fresh))
    return durations, latents, decode(ops, model.decoder, Weights(model.decoder_weights), latents)
