"""Follows a training script: its steps, its losses, and the errors of its products."""
