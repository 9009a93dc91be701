"""Where a Markov chain goes. A chain is an `MDP` with one pair, and one row, for each state.

classes       communicating classes and their periods
flow          one step of a distribution, and how far it is from balance
absorbing     the linear systems of a chain that stops, with error bounds
stationary    the stationary distribution of each recurrent class
long_run      the same, weighted by the probability of ending in each class
transient     the distribution after some steps, or after some time
passage       the probability of reaching a set of states, and the expected steps

The error of a distribution is the sum of the absolute errors of its probabilities. All of it also runs on fractions.
"""
