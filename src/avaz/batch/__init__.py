"""A table of texts to a folder of audio files."""
