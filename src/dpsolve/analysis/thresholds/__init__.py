"""The values of one parameter at which the optimal policy changes.

search.py         the entry point: divides the range, and turns segments into thresholds
continuation.py   parametric policy iteration, which gives the segments on which one policy is optimal
advantages.py     each action's advantage over a policy, at one value of the parameter
expanded.py       a model with all its stages laid end to end, so that a horizon needs no separate code
chebyshev.py      interpolation, and the first point at which a series rises above a level
result.py         the record
"""
