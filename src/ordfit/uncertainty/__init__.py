"""What is known about the parameters."""
