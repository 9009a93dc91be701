"""The thresholds of every heuristic, each beside the measurement that justifies it.

None of them affects what is certified. Times are on 2 cores, with the models of `benchmarks/workloads.py`.
"""

from typing import NamedTuple

# A model of up to this many transitions is swept, solved exactly and has its ties settled in less time than importing
# numba takes (0.3 s).
SMALL_MODEL_ENTRIES = 100_000

# The sweeps that a solve is assumed to take, in deciding whether to compile at once.
TYPICAL_SWEEPS = 30

# Backward induction carries a bound for each state at three times the cost. Up to this many entries in all stages that
# adds under 5 ms. Above it, a drawn problem switches once a bound for all states would be wide enough to show.
ALWAYS_BY_STATE = 20_000
DRAWN_UNIFORM_ERROR = 1e-8

# Inexact policy iteration on a model that is not stored, timed on `benchmarks/factored.py`.
FORCING = 0.02  # of the Bellman residual's span, down to which a policy is evaluated
QUICK_CONTRACTION = 0.7  # per sweep; a sweep of Anderson acceleration costs up to three plain ones
ANDERSON_DEPTH = 20  # earlier sweeps; it must exceed the period of a weekly or monthly cycle
ANDERSON_NUMBERS = 30_000_000  # kept for them, which limits the depth on millions of states
MOST_EVALUATION_SWEEPS = 200
MOST_SEARCHES = 40  # local searches between two exact backups


class Preconditioner(NamedTuple):
    lumping: float
    products: int
    aggregate_states: int = 0


SAMPLE_STATES = 2048
SAMPLE_DIVISOR = 128
LEAST_SAMPLE_STATES = 32
LONG_PATH = 12
MOST_ROW_SHARING = 4
SWEEP_BUDGET = 300
IMPROVEMENT_COST = 10
CREEPING = 0.5
MANY_ACTIONS = 30
BRIEF_REDUCTION = 0.15
FAR_REDUCTION = 0.01
ELIMINATION_MARGIN = 0.25
MOST_REMAINING_ACTIONS = 2
FEW_ENTRIES = 50
LONG_ROW = 8
SWEEPS_PER_ROUND = 5
LEAST_ROUNDS = 4
ASYNCHRONOUS_BUDGET = 70
LONG_HORIZON = 500
DIJKSTRA_RETRY = 12
LARGEST_FORCING = 0.1
FORCING_WITH_MANY_ACTIONS = 0.01
FORCING_BEFORE_DIJKSTRA = 0.025
LEAST_FORCING = 1e-4
SLOW_PROGRESS = 0.1
LOOKAHEAD_ROUNDS = 4
LOOKAHEAD_THRESHOLD = 0.01
SINGLE_PRECISION_RATE = 1e-5
PRECONDITIONERS = Preconditioner(1.0, 6), Preconditioner(0.9, 22), Preconditioner(0.5, 30, 64)
MOST_FAILURES = 2
REORDERING_SHARE = 0.01
