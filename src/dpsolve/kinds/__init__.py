"""The kinds of problem: each keeps its spec (the keys of its file) beside the builder that makes it a model."""
