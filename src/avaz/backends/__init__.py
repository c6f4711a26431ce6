"""The ways to run a network. `base` has what the engine asks of each."""
