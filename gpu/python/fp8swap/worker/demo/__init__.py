"""The model and evaluator behind `--demo`."""
