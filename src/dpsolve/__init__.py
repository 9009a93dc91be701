"""Dynamic programming and optimal control, with a true error bound on every answer."""
