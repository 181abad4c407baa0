"""What is measured for each kind of model."""
