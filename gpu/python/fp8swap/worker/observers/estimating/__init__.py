"""Predicts the harm of every layer from one forward and one backward pass."""
