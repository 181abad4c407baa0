"""`--hf`: built-in evaluators for Hugging Face models."""
