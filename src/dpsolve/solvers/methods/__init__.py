"""The algorithms. Each is a generator of iterates, which the driver stops and a certificate bounds."""
