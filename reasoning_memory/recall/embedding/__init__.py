"""Turning text into vectors with ONNX Runtime, and getting the model that does it."""
