"""Inference backends, one module each, and the machinery that they share."""
