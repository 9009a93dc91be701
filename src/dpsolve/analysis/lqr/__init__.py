"""The questions about a linear-quadratic problem, each with its result record."""
