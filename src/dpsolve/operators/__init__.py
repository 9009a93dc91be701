"""The Bellman operator, once for each way of holding a model."""
