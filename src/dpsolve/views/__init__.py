"""Results to text, data and pictures."""
