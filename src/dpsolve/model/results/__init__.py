"""What the analyses find, as records that the views show."""
