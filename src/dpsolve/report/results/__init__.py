"""The view of each result, in the module of its name."""
