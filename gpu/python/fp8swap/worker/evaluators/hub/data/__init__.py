"""Reads `--data`: a file, a folder or a dataset becomes records, and each record a sample."""

from .reading import read_texts

__all__ = ["read_texts"]
