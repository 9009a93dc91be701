"""Factors a system's expectation by variable elimination, so that neither pairs nor transitions are listed.

The expectation is a chain of steps, one for each noise variable. Between two steps, all that matters of the state, the
action and the noise so far is the values of a few terms, in independent sets called axes. A step joins the axes that
its noise touches into a new one, and leaves the others alone (Zhang and Poole, 1994).

schedule    which axes each step joins, from the dependence graph alone
axes        the values that the terms of an axis take
steps       each step's sparse matrix
planning    the cheapest of several schedules, from samples, and where to slice it
tables      rewards and addresses, as functions of the state and the action
intervals   bounds on a reward over a range of actions
assembly    the whole factored model
"""
