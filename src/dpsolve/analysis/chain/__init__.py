"""What a policy leads to: the distributions of its Markov chain, and the means of the file's `report`."""
