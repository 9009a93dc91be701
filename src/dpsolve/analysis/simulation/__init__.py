"""Monte Carlo simulation of a model under a policy, to set beside the exact value."""
