"""The total and the average criterion, where the Bellman operator is no contraction."""
