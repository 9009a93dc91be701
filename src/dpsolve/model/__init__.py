"""The records at which builders, solvers and views meet."""
