"""The views of the results that are particular to LQR."""
