"""The texts that every benchmark speaks."""

from avaz.samples import SENTENCE, SENTENCES, SHORT, WORD, prose, sentences

__all__ = ["SENTENCE", "SENTENCES", "SHORT", "WORD", "prose", "sentences"]
