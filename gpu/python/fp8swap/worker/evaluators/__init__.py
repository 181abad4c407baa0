"""What runs the model: a file such as the demo's, a Hugging Face model, or a command."""
