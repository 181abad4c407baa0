"""What the baseline learns of a model: its FLOPs, and which products must stay precise."""
