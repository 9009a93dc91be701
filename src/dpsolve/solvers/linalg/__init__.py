"""Linear systems of Markov chains."""
