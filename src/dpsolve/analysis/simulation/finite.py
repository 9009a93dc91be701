"""Monte Carlo simulation of a finite model, under the optimal or a given policy.

A run that is cut short gives a biased total. The exact value of the state in which it stopped is what it left out, so
that is reported with it (the n-step return of Sutton and Barto, "Reinforcement Learning", section 7.1).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dpsolve.analysis.chain.decisions import Behaviour
from dpsolve.analysis.policies import completed, converged_solution, depends_on_time, induced_problem
from dpsolve.analysis.simulation.means import Tally
from dpsolve.analysis.simulation.plan import ENDLESS_STEPS, MOST_STEPS, Plan, effective_horizon
from dpsolve.analysis.simulation.result import Simulation, Trajectory
from dpsolve.analysis.simulation.sampling import PathSampler, Sampler, Steps
from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.criterion import Criterion
from dpsolve.model.options import EVERY_STAGE, Keep, Options
from dpsolve.model.policy import Policy, Rule, acting_states
from dpsolve.model.problem import ENDED, Problem
from dpsolve.model.solution import Solution
lazy from dpsolve.analysis.chain.analysis import follow
lazy from dpsolve.analysis.chain.result import Question
lazy from dpsolve.solvers.chain import Chain

FEW_RUNS = 999  # with no more left than this, a vectorised step for all is slower than following each alone


class _Runs(NamedTuple):
    """Per run: the state that it has reached, its steps, and its discounted total."""

    state: Ints
    length: Ints
    total: Floats


def simulate(problem: Problem, policy: Policy | None, start: int | None, plan: Plan, options: Options) -> Simulation:
    """Sample the plan's runs from the state `start`, or with None from the problem's start distribution.

    With no policy, they follow the optimal one.
    """
    if problem.incomplete:  # a plain Markov chain: its runs are those of any criterion that lets them go on
        criterion = Criterion(average=True) if problem.criterion.horizon is None else problem.criterion
        clock = problem.clock and problem.clock._replace(gamma=1.0)
        stated = replace(problem, incomplete=None, criterion=criterion, clock=clock)
        result = simulate(stated, policy, start, plan, options)
        return replace(result, problem=replace(stated, incomplete=problem.incomplete))
    begun = problem if start is None else replace(problem, start=start, start_distribution=None)
    gamma, horizon, average = problem.criterion
    policy = policy and completed(problem, policy)
    keep = Keep() if horizon is None else EVERY_STAGE
    solution = converged_solution(
        induced_problem(problem, policy) if policy else problem, options, keep, options.method
    )
    steps, stops = plan.steps, ~acting_states(problem)
    if horizon is not None:
        steps = min(horizon, steps or horizon)
    elif steps is None:
        steps, at_rest = _default_length(solution, begun, stops)
        if problem.reports and (at_rest != stops).any():  # where nothing is paid, there is still something to measure
            steps, at_rest = ENDLESS_STEPS, stops
        stops = at_rest
    stops = np.append(stops, True)  # the index ENDED is the last

    behaviour = Behaviour(policy.rule, depends_on_time(problem, policy)) if policy else Behaviour.optimal(solution)
    sampler = Sampler(problem, behaviour.at, plan.seed)
    tally = Tally(problem, behaviour, plan.runs, steps) if problem.reports else None
    starts = begun.draw_starts(plan.runs, sampler.random)
    runs, record = _run(sampler, starts.copy(), steps, stops, behaviour.varies or bool(tally and tally.varies), tally)

    unfinished = ~stops[runs.state]
    later = np.append(solution.values if horizon is None else solution.stages[steps].values, 0.0)
    totals, remainders = runs.total, np.where(unfinished, later[runs.state], 0.0)
    np.multiply(remainders, gamma**steps, out=remainders, where=np.isfinite(remainders))
    final, cut_short = None, int(unfinished.sum())
    if steps == horizon:  # what remains is the final payoff, which is part of the run
        final = float(later[runs.state[0]]) if unfinished[0] else None
        totals, remainders, cut_short = totals + remainders, np.zeros(plan.runs), 0
    if average:  # the total of n steps is n times the gain, plus the bias at the start less the bias at the end
        time = steps / (problem.clock.rate if problem.clock else 1)
        totals, remainders = totals / time, (remainders - later[starts]) / time
    reported = {}
    if tally:
        exact = follow(problem, behaviour, None, Question(start), options).means
        reported = tally.estimates(runs.state, runs.length, exact)
    path = None
    if record is not None:
        path = Trajectory(np.append(starts, record.next_state), record.action, record.payoff, record.noise, final)
    return Simulation(
        problem=problem,
        policy_name=policy.name if policy else None,
        start=start,
        seed=plan.seed,
        steps=steps,
        totals=totals,
        remainders=remainders,
        cut_short=cut_short,
        mean_steps=float(runs.length.mean()),
        exact=float(begun.at_start(solution.values if solution.gain is None else solution.gain)),
        per_step=average,
        trajectory=path,
        dt=problem.clock and 1 / problem.clock.rate,
        reported=reported,
    )


def _default_length(solution: Solution, begun: Problem, terminal: Bools) -> tuple[int, Bools]:
    """A number of steps after which a negligible payoff is left, and the states in which a run may stop.

    Under the total criterion, a run may also stop in a recurrent class that pays nothing.
    """
    problem = solution.problem
    if problem.criterion.name != "total":
        return effective_horizon(problem.criterion.gamma), terminal
    if problem.factored:  # its bound has shown that every run ends
        return MOST_STEPS, terminal
    mdp = problem.mdp
    chain = Chain(mdp, Rule.of(np.empty(0, np.int32)).completed(mdp, solution.decisions.action).pairs)
    recurrent = chain.recurrent_class >= 0
    pays_for_ever = chain.may_reach(recurrent & (chain.mdp.reward != 0))
    return ENDLESS_STEPS if begun.at_start(pays_for_ever.astype(float)) else MOST_STEPS, (recurrent & ~pays_for_ever)[
        : len(terminal)
    ]


def _run(
    sampler: Sampler, starts: Ints, steps: int, stops: Bools, by_time: bool, tally: Tally | None
) -> tuple[_Runs, Steps | None]:
    """Each run's end, and the steps themselves if there is only one run.

    The runs advance together while there are many, or if the time matters. The rest are finished one by one.
    """
    gamma, is_single = sampler.problem.criterion.gamma, len(starts) == 1
    runs = _Runs(starts, np.zeros(len(starts), np.int64), np.zeros(len(starts)))
    active, t, record = np.flatnonzero(~stops[starts]), 0, []
    while t < steps and len(active) and (by_time or len(active) > FEW_RUNS or (tally and not t)):
        drawn = sampler.draw(t, runs.state[active])
        if tally:
            tally.add_step(t, active, runs.state[active])
        if tally and drawn.arrival is not None:
            tally.arrival[active], by_time = drawn.arrival, True  # following runs alone would lose where they end
        runs.total[active] += gamma**t * drawn.payoff
        t += 1
        runs.state[active], runs.length[active] = drawn.next_state, t
        active = active[~stops[drawn.next_state]]
        if is_single:
            record.append(drawn)
    if t == steps or not len(active):
        return runs, Steps.joined(record) if is_single else None
    paths = PathSampler(sampler, stops[:ENDED], recording=is_single)
    for run in active.tolist():
        visited = [int(runs.state[run])]
        runs.state[run], taken, total = paths.run(visited[0], steps - t, gamma, visited if tally else None)
        if tally:
            tally.add_path(t, run, np.array(visited[:-1]))
        runs.length[run] += taken
        runs.total[run] += gamma**t * total
    return runs, Steps.joined([*record, paths.record()]) if is_single else None
