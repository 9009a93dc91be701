"""Runs of a model under a policy, beside its exact value."""
