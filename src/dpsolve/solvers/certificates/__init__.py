"""Error bounds, which hold whatever method produced the values."""
