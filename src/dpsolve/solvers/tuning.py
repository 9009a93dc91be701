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
QUICK_CONTRACTION = 0.8  # per sweep
# On more states than this, acceleration doubles the cost of a sweep and the memory, so it waits for a model to prove
# slow. Until then the first policies get few sweeps: evaluating them fully took lost sales from 60 sweeps to 100.
ANDERSON_STATES, SWEEPS_BEFORE_ANDERSON, PLAIN_SWEEPS = 500_000, 150, 2
FRUITLESS_POLICIES = 30  # in a row, after which an undiscounted problem is given up
SWEEPS_BEFORE_STORING = 1500  # which take about as long as storing a model that fits, and solving it with its graph
ANDERSON_DEPTH = 20  # earlier sweeps; it must exceed the period of a weekly or monthly cycle
ANDERSON_NUMBERS = 30_000_000  # kept for them, which limits the depth on millions of states
MOST_EVALUATION_SWEEPS = 200
MOST_SEARCHES = 40  # local searches between two exact backups

# Markov chains (`benchmarks/chains.py`). Up to this many states, elimination takes under 10 ms interpreted, however
# dense the chain is. Above it, elimination is kept to about the cost of the quickest iteration, which suits a band.
CHAIN_ELIMINATED_STATES = 50
CHAIN_OPERATIONS_PER_ENTRY = 8
CHAIN_MOST_OPERATIONS = 3e9  # about 10 s, where iteration has given no useful bound
CHAIN_FACTORED_STATES = 300_000  # above this, even finding the order for that takes longer
CHAIN_INTERPRETED_OPERATIONS = 3_000_000  # about 5 s, in gmpy2's numbers
CHAIN_LUMPING = 0.9  # at 1 the transposed system stalled on a household, a lake and a queue
CHAIN_FIRST_PRODUCTS, CHAIN_MOST_PRODUCTS = 40, 160  # in a round of BiCGStab; doubled while that is too few
CHAIN_BALANCE_REDUCTION = 1e-4
CHAIN_SLOW_RETURN = 300  # times as long to reach the likeliest state as to return to it, which a residual allows for
CHAIN_STORED_ENTRIES = 50_000_000  # up to which a factored model's chain is stored, for its bounds: about 2 GB at peak
CHAIN_USEFUL_ERROR = 1e-8
CHAIN_FAST_MIXING = 0.75  # per step; the power method then needs under 130 steps to reach rounding
CHAIN_ROUNDING_LEVEL = 1e-13  # of a step's change, below which a stall is taken for rounding
CHAIN_FIRST_REDUCTION = 1e-9  # of the residual, in one round of refinement
CHAIN_ROUGH = 1e-3  # the same, for expected steps that only serve a bound
CHAIN_STEP_OVERHEAD = 5000  # the time of calling one step from Python, in transitions
CHAIN_SQUARED_STATES = 3000  # two dense matrices then take 150 MB
CHAIN_DENSE_SPEEDUP = 20  # of a multiplication in BLAS, over following a transition


# `auto` on a stored discounted model. "Without" gives the time with a heuristic switched off, over the time with it on,
# from `benchmarks/heuristics.py`.

# Solving by component. Without: 11 on layers, 22 on retries and 3.6 on seasons. Finding the components where there is
# only one would take garnet 1.7 times as long, so a sample of one state in SAMPLE_DIVISOR decides first.
SAMPLE_DIVISOR = 128
LEAST_SAMPLE_STATES, SAMPLE_STATES = 32, 2048
# Handing a component to the iterative solvers costs about as much as solving this many states as part of the whole
# model. Without a limit: 2.6 on clusters.
STATES_PER_HANDOVER = 20_000

# Paths are long if a breadth-first search needs this many steps to find SAMPLE_STATES. Taking all paths as long: 4.7 on
# a garnet with 3 successors.
LONG_PATH = 12

# Modified policy iteration. Without: 5.3 on garnet. Costs are in sweeps of one policy, and the budget is about that of
# inexact policy iteration.
SWEEP_BUDGET, IMPROVEMENT_COST = 300, 10
BRIEF_REDUCTION, FAR_REDUCTION = 0.15, 0.01  # of the span, in evaluating a policy that is changing or has settled
CREEPING = 0.5  # on long paths, it stops once an improvement leaves this share of the span. Without: 1.3 on lake

# Action elimination. Without: 1.6 on garnet. With shorter rows, finding the rivals costs as much as a backup.
ELIMINATION_MARGIN = 0.25  # of the span
MOST_REMAINING_ACTIONS = 2  # for each state, on average
LONG_ROW = 8

# Asynchronous sweeps. Without: 6.4 on a corridor at gamma 0.99, and 1.2 on a lake at 0.9.
FEW_ENTRIES = 50  # for each state, over all actions; with more, a sweep costs as much as evaluating a policy
SWEEPS_PER_ROUND = 5
LEAST_ROUNDS = 4  # with 2, the lake needs 11 iterations afterwards in place of 9
ONE_WAY = 0.4  # a block whose flow is stronger is swept against it. Without: 1.4 times the work on a maze
ASYNCHRONOUS_BUDGET = 70  # backups, which is about what inexact policy iteration costs on a grid
# An early round that does under half the work of a full one shows a front, such as spreads from a grid's one goal.
# States behind it come to rest, so the forecast from a round's work is about twice too high, and policy iteration takes
# about twice as long as elsewhere. Without the factor: 1.7 on an open grid of a million cells at gamma 0.99.
FRONT_WORK, FRONT_FACTOR = 1.3, 4

# Dijkstra's policy. Without: 1.5 on maze and 14 on a corridor. Beyond LONG_HORIZON it follows the first evaluation
# (without: 2.4 on corridor), which is then more exact (without: 1.7 on a lake at gamma 0.9999). It comes before any
# evaluation if the best state is absorbing (without: 1.2 on maze).
LONG_HORIZON = 500  # 1 / (1 - gamma)
FORCING_BEFORE_DIJKSTRA = 0.025
DIJKSTRA_RETRY = 12  # iterations, each of which costs about half as much as Dijkstra's algorithm

# Forcing terms: the share of the residual that an evaluation leaves. With always the least: 1.4 on queue. The least is
# near what single precision can reach.
LARGEST_FORCING, LEAST_FORCING = 0.1, 1e-4
# With many actions for each state, an improvement costs more than an evaluation. Without: 1.8 on inventory.
MANY_ACTIONS, FORCING_WITH_MANY_ACTIONS = 30, 1e-3

# Looking ahead, after an iteration that leaves more than SLOW_PROGRESS of the residual. Without: 1.6 on lake and 1.2 on
# orchard. From 2 to 8 rounds, and at thresholds up to 0.05, the time is the same within the noise.
SLOW_PROGRESS = 0.1
LOOKAHEAD_ROUNDS = 4
LOOKAHEAD_THRESHOLD = 0.01  # of the residual

# Single precision serves where 1 - gamma is at least this. It saves little time, but memory: maze takes 43 MiB in place
# of 52, and queue 24 in place of 33.
SINGLE_PRECISION_RATE = 1e-5


class Preconditioner(NamedTuple):
    lumping: float
    products: int  # allowed for each tenfold reduction, and once more to get going
    aggregate_states: int = 0  # on the second level, if there is one


# In the order in which they are tried. Without the second level: 1.3 on queue, and 1.5 on a larger one at gamma 0.9999.
# With only 30 products, two levels give up on a queue of a million states, and each policy then takes a 12 s LU.
PRECONDITIONERS = Preconditioner(1.0, 6), Preconditioner(0.9, 22), Preconditioner(0.5, 100, 64)
MOST_FAILURES = 2  # of one preconditioner, since the first may be the fault of a poor first policy

# Exact policy evaluation. On a chain like a plane, whose bandwidth is a few times the square root of its states, a
# sparse LU wins once BiCGStab needs more than a trial's products: an average-cost queue of 490,000 states takes 12 s
# a policy with BiCGStab and 4 s with the LU. In three dimensions the bandwidth is over 10 such roots, and the LU loses.
EXACT_REDUCTION = 1e-6
TRIAL_PRODUCTS = 80
ROUGH_TRIAL_PRODUCTS = 300  # a rough solve is not repeated, and the LU of a lake costs 400 products at any size
PLANAR_BANDWIDTH = 4
MOST_FACTORED_STATES = 3_000_000  # about 4 GiB
LU_PANEL = 2  # columns: 0.28 s against 0.42 s with SuperLU's default, on a lake of 100,000 states

# On that lake at gamma = 1, these sweeps each way take policy iteration from 23 evaluations to 13.
SWEEPS_AFTER_EVALUATION = 5

# The first effective horizon of the discounted warm start on a plane. Up to here policies are evaluated in single
# precision and on two levels: 6 s on that queue, against 25 s at 90,000 and over a minute at 10 times its states.
WARM_START_HORIZON = 20_000
SHORT_WARM_START_STATES = 50_000  # below this the long horizon costs under a second

# The topological solver, timed on zeroconf and consensus from the QVBS benchmark set, and on a maze at gamma = 1.
INTERPRETED_COMPONENT_STATES = 40  # above this, an interpreted elimination is slower than numpy's inverse
# A model that is mostly one component goes to the iterative solvers if its rows have this many entries. The maze takes
# 0.27 s that way and 0.38 s by elimination; zeroconf, with shorter rows, 1.06 s and 0.39 s.
BRANCHING = 2
ELIMINATION_FILL = 100  # operations for each state; with 10, consensus takes 0.27 s in place of 0.09 s
COMPONENT_EVALUATIONS = 40  # a component that needs more is handed to the iterative solvers
COMPONENT_SWEEPS = 400  # 200 random components of 500 states take 0.2 to 0.6 s with these, and 1.3 to 1.7 s without
IMPROVEMENT_SWEEPS = 4  # after each evaluation; with 1, zeroconf takes a tenth longer
REORDERED_COMPONENT_STATES = 20_000  # in its own numbering, zeroconf takes 1.10 s in place of 0.39 s
