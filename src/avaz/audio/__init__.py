"""What happens to speech once it is made: resampling, encoding, files, playback and subtitles."""
