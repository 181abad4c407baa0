"""A model's own files, and the compressed-tensors format: written by export, and read by --hf."""
