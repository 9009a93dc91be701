"""States from which an infinite cost cannot be avoided.

The methods assume finite rewards. So these states are found from the graph and made absorbing, the actions that may
lead to them are dropped, and they get the value -inf afterwards.
"""

from collections.abc import Callable
from dataclasses import replace
from math import inf
from typing import Any, NamedTuple

import numpy as np

from dpsolve.model.arrays import Bools, Floats, Ints, offsets
from dpsolve.model.mdp import MDP
from dpsolve.solvers.dispatch import Task
from dpsolve.solvers.driver import Record
from dpsolve.solvers.graph import Graph
from dpsolve.solvers.iterates import Answer, Iterate
lazy from dpsolve.solvers.infinite_horizon import Outcome


class FeasiblePart(NamedTuple):
    mdp: MDP  # in which an infeasible state has only a free loop
    infeasible: Bools
    origin: Ints  # the pair of the whole model for each of these
    n_pairs: int  # of the whole model

    def lift(self, values: Floats) -> Floats:
        return np.where(self.infeasible, -inf, values)

    def lift_answer(self, answer: Answer) -> Answer:
        def by_pair(items: Floats | Bools | None, elsewhere: float | bool) -> Any:
            if items is None:
                return None
            lifted = np.full(self.n_pairs, elsewhere, items.dtype)
            lifted[self.origin] = np.where(self.infeasible[self.mdp.state_of_pair], elsewhere, items)
            return lifted

        return answer._replace(
            values=self.lift(answer.values),
            policy=self.origin[answer.policy],
            bounds=np.where(self.infeasible, 0.0, answer.bounds),
            gain=None if answer.gain is None else self.lift(answer.gain),
            gain_bounds=None if answer.gain_bounds is None else np.where(self.infeasible, 0.0, answer.gain_bounds),
            optimal=by_pair(answer.optimal, False),
            keeps_gain=by_pair(answer.keeps_gain, False),
            q=by_pair(answer.q, -inf),
        )

    def lift_record(self, record: Record[Iterate]) -> Record[Iterate]:
        iterate = record.iterate
        policy = None if iterate.policy is None else self.origin[iterate.policy]
        return record._replace(iterate=iterate._replace(values=self.lift(iterate.values), policy=policy))


def feasible_part(mdp: MDP) -> FeasiblePart:
    graph, kept = Graph(mdp), mdp.reward > -inf
    infeasible = graph.cannot_avoid(~graph.having(kept), kept)
    loops = mdp.first_pair[:-1][infeasible]
    kept[loops] = True
    rows, reward = mdp.every_row.copy(), mdp.reward.copy()
    rows[loops], reward[loops] = mdp.n_rows + np.arange(len(loops)), 0
    origin = np.flatnonzero(kept).astype(np.int32)
    feasible = replace(
        mdp,
        first_pair=offsets(np.bincount(mdp.state_of_pair[origin])),
        action=mdp.action[origin],
        reward=reward[origin],
        row_of_pair=rows[origin],
        row_start=np.append(mdp.row_start, mdp.n_entries + 1 + np.arange(len(loops), dtype=np.int32)),
        next_state=np.append(mdp.next_state, np.flatnonzero(infeasible).astype(np.int32)),
        probability=np.append(mdp.probability, np.ones(len(loops), mdp.probability.dtype)),
    )
    return FeasiblePart(feasible, infeasible, origin, mdp.n_pairs)


def solve_with_infeasible_states(task: Task, solve: Callable[[Task], Outcome]) -> Outcome:
    part = feasible_part(task.sparse.mdp)
    policy = None
    if task.policy is not None:  # where the given action was dropped, the state's first is taken
        places = np.minimum(np.searchsorted(part.origin, task.policy), len(part.origin) - 1).astype(np.int32)
        policy = np.where(part.origin[places] == task.policy, places, part.mdp.first_pair[:-1])
    outcome = solve(task._replace(operator=type(task.sparse)(part.mdp, task.operator.gamma), policy=policy))
    run = outcome.run._replace(
        last=part.lift_record(outcome.run.last), trace=list(map(part.lift_record, outcome.run.trace))
    )
    return outcome._replace(run=run, answer=part.lift_answer(outcome.answer))
