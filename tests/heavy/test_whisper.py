"""A recogniser understands what comes out of the whole path. Downloads openai/whisper-small."""

import difflib

import pytest

from avaz import normalize

SENTENCES = [
    "Merhaba, size nasıl yardımcı olabilirim?",
    "Bugün hava çok güzel.",
    "Toplantı yarın saat 10:30'da başlayacak.",
    "Hesabınızda 250 TL var.",
    "Lütfen biraz bekleyin.",
    "Teşekkür ederim, iyi günler.",
]


def letters(text):
    return "".join(filter(str.isalpha, normalize(text)))


@pytest.mark.timeout(1800)
def test_whisper_understands_mini(tts, monkeypatch):
    monkeypatch.delenv("HF_HUB_OFFLINE")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    from transformers import pipeline

    recognise = pipeline("automatic-speech-recognition", "openai/whisper-small", device="cpu")
    speeches = tts.say(SENTENCES, seed=0, sample_rate=16000)
    heard = [recognise(speech.audio, generate_kwargs={"language": "tr"})["text"] for speech in speeches]
    print(*heard, sep="\n")
    assert difflib.SequenceMatcher(None, letters(" ".join(SENTENCES)), letters(" ".join(heard)), False).ratio() > 0.85
