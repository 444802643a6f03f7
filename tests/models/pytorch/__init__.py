"""Exports models with PyTorch. It runs in an environment of its own, so the tests never import it."""
