"""Calibrates when a selection needs it, and tells what came of it."""
