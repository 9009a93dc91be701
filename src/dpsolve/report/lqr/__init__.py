"""The tables and figures that are particular to LQR. `views.py` lists them by the type of the result."""
