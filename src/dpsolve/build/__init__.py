"""Specs and foreign formats to models.

load, schema                    the way in, for a file and for an editor
params, context, states         what every kind evaluates: numbers, tables, states and their amounts
grid, line, mdp, system, lqr    one for each kind; the first two share `moves`
finite, lower                   from the outcomes of a grid, a line or an mdp to the arrays that solvers see
arrays, rows                    models that come as arrays
answers                         policies and values that users bring
"""
