"""avaz inside voice-agent frameworks: `avaz.plugins.pipecat` and `avaz.plugins.livekit`."""
