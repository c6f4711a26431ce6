"""Voices for other runtimes: ONNX graphs, and a static site that speaks in the browser."""
