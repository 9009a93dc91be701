"""Runs of a finite model under the optimal or a given policy, beside the exact value."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dpsolve.analysis.reference import completed, limit, under, varies
from dpsolve.analysis.simulation.plan import ENDLESS_STEPS, MOST_STEPS, Plan, faded_after
from dpsolve.analysis.simulation.result import Simulation, Trajectory
from dpsolve.analysis.simulation.sampling import Sampler, Steps, Walker
from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.options import EVERY_STAGE, Keep, Options
from dpsolve.model.policy import Policy, Rule, acting_states
from dpsolve.model.problem import ENDED, Problem
from dpsolve.model.solution import Solution

FEW_RUNS = 999  # with fewer left, a step for all at once is slower than following each alone


class _Ends(NamedTuple):
    """Per run."""

    state: Ints
    length: Ints
    total: Floats


def simulate(problem: Problem, policy: Policy | None, start: int, plan: Plan, options: Options) -> Simulation:
    gamma, horizon, average = problem.criterion
    policy = policy and completed(problem, policy)
    solution = limit(
        under(problem, policy) if policy else problem,
        options,
        Keep() if horizon is None else EVERY_STAGE,
        options.method,
    )
    over = ~acting_states(problem)
    steps = plan.steps if horizon is None else min(horizon, horizon if plan.steps is None else plan.steps)
    if steps is None:
        steps, over = _until_nothing_is_left(solution, start, over)
    timed = varies(problem, policy) if policy else horizon is not None
    sampler = Sampler(problem, policy.rule if policy else _optimal(solution), plan.seed)
    ends, record = _run(sampler, np.full(plan.runs, start, np.int32), steps, np.append(over, True), timed)

    going = ~np.append(over, True)[ends.state]
    later = np.append(solution.values if horizon is None else solution.stages[steps].values, 0.0)
    totals, rest = ends.total, np.where(going, later[ends.state], 0.0)
    np.multiply(rest, gamma**steps, out=rest, where=np.isfinite(rest))
    final = None
    if steps == horizon:
        final = float(later[ends.state[0]]) if going[0] else None
        totals, rest, going = totals + rest, np.zeros(plan.runs), going & False
    if average:  # the total of n steps is n times the gain, plus the bias at the start less the bias at the end
        totals, rest = totals / steps, (rest - later[start]) / steps
    exact = float((solution.values if solution.gain is None else solution.gain)[start])
    path = None
    if record is not None:
        path = Trajectory(np.append(start, record.next_state), record.action, record.payoff, record.noise, final)
    return Simulation(
        problem=problem,
        policy_name=policy.name if policy else None,
        start=start,
        seed=plan.seed,
        steps=steps,
        totals=totals,
        remainders=rest,
        cut_short=int(going.sum()),
        mean_steps=float(ends.length.mean()),
        exact=exact,
        per_step=average,
        trajectory=path,
    )


def _optimal(solution: Solution) -> Callable[[int], Rule | Ints]:
    return lambda t: (
        (solution.stages[t].decisions or solution.decisions if solution.stages else solution.decisions).action
    )


def _until_nothing_is_left(solution: Solution, start: int, terminal: Bools) -> tuple[int, Bools]:
    """A number of steps that leaves no bias worth the name, and the states in which a run is as good as over."""
    from dpsolve.solvers.chain import Chain

    problem = solution.problem
    if problem.criterion.name != "total":
        return faded_after(problem.criterion.gamma), terminal
    mdp = problem.mdp
    chain = Chain(mdp, Rule.of(np.empty(0, np.int32)).completed(mdp, solution.decisions.action).pairs)
    lasting = chain.recurrent_class >= 0
    paying = chain.may_reach(lasting & (chain.mdp.reward != 0))
    return ENDLESS_STEPS if paying[start] else MOST_STEPS, (lasting & ~paying)[: len(terminal)]


def _run(sampler: Sampler, state: Ints, steps: int, over: Bools, timed: bool) -> tuple[_Ends, Steps | None]:
    """All runs in step for as long as there are many, or if the time matters; then one by one."""
    gamma, alone = sampler.problem.criterion.gamma, len(state) == 1
    ends = _Ends(state, np.zeros(len(state), np.int64), np.zeros(len(state)))
    going, t, record = np.flatnonzero(~over[state]), 0, []
    while t < steps and len(going) and (timed or len(going) > FEW_RUNS):
        drawn = sampler.draw(t, state[going])
        ends.total[going] += gamma**t * drawn.payoff
        t += 1
        state[going], ends.length[going] = drawn.next_state, t
        going = going[~over[drawn.next_state]]
        record += [drawn] * alone
    if t == steps or not len(going):
        return ends, Steps.joined(record) if alone else None
    walker = Walker(sampler, over[:ENDED], alone)
    for run in going.tolist():
        state[run], taken, total = walker.walk(int(state[run]), steps - t, gamma)
        ends.length[run] += taken
        ends.total[run] += gamma**t * total
    return ends, walker.record() if alone else None
