"""Reads `--data`: a file, a folder or a dataset becomes records, and each record a sample."""
