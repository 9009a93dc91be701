"""Simulation of a system's true dynamics, acting by one lookahead on the values interpolated from its grid."""

from dataclasses import dataclass, replace

import numpy as np

from dpsolve.analysis.policies import converged_solution
from dpsolve.analysis.simulation.plan import Plan, effective_horizon
from dpsolve.analysis.simulation.result import Simulation, Trajectory
from dpsolve.model.arrays import Floats
from dpsolve.model.off_grid import Move, TrueDynamics
from dpsolve.model.options import EVERY_STAGE, Keep, Options
from dpsolve.model.problem import Problem
from dpsolve.model.spaces import Column, labels


@dataclass(frozen=True, eq=False, repr=False)
class OffGridSimulation(Simulation):
    """Its states and actions are plain values, or mappings if they have several variables."""

    problem: Problem
    variables: tuple[Column, ...] = ()  # of a single run: each state variable at each time
    choices: tuple[Column, ...] = ()  # and each action variable at each step


def simulate(
    problem: Problem, system: TrueDynamics, start: Floats | None, plan: Plan, options: Options
) -> OffGridSimulation:
    """Sample the plan's runs from the point `start`, or with None from the problem's start distribution."""
    gamma, horizon, average = problem.criterion
    solution = converged_solution(problem, options, Keep() if horizon is None else EVERY_STAGE, options.method)
    steps = (plan.steps or effective_horizon(gamma)) if horizon is None else min(plan.steps or horizon, horizon)
    random = np.random.default_rng(plan.seed)
    if start is None:
        starts = system.grid_points(problem.draw_starts(plan.runs, random))
    else:
        starts = np.tile(start, (plan.runs if system.has_noise else 1, 1))

    points, totals, lengths = starts.copy(), np.zeros(len(starts)), np.zeros(len(starts))
    active, record = np.flatnonzero(~system.is_terminal(points)), list[Move]()
    for t in range(steps):
        if not len(active):
            break
        move = system.move(t, points[active], solution.discounted_values_after(t), random)
        points[active], lengths[active] = move.reached, t + 1
        totals[active] += gamma**t * move.payoff
        active = active[~(move.ended | system.is_terminal(move.reached))]
        if plan.runs == 1:
            record.append(move)

    later, final = solution.values if horizon is None else solution.stages[steps].values, None
    remainders = np.zeros(len(points))
    if len(active) and steps == horizon:  # the final payoff is part of the run
        payoffs = system.final_payoffs(later, points[active])
        totals[active] += gamma**steps * payoffs
        final, active = float(payoffs[0]), active[:0]
    elif len(active):
        remainders[active] = gamma**steps * system.interpolated(later, points[active])
    if average:
        totals, remainders = totals / steps, (remainders - system.interpolated(later, starts)) / steps
    promised = solution.values if solution.gain is None else solution.gain
    result = OffGridSimulation(
        problem=problem,
        policy_name=None,
        start=None if start is None else labels(system.columns(start[None]))[0],
        seed=plan.seed,
        steps=steps,
        totals=np.resize(totals, plan.runs),
        remainders=np.resize(remainders, plan.runs),
        cut_short=len(active) * plan.runs // len(starts),
        mean_steps=float(lengths.mean()),
        exact=float(problem.at_start(promised) if start is None else system.interpolated(promised, start[None])[0]),
        per_step=average,
        model="grid",
    )
    return _with_run(result, system, starts[0], record, final) if plan.runs == 1 else result


def _with_run(
    result: OffGridSimulation, system: TrueDynamics, start: Floats, moves: list[Move], final: float | None
) -> OffGridSimulation:
    """A step that ends the run reaches no state."""
    variables = system.columns(np.array([start, *(move.reached[0] for move in moves if not move.ended[0])]))
    choices, noise = (_joined([getattr(move, part) for move in moves]) for part in ("actions", "noise"))
    states = np.array(labels(variables), object)
    actions = np.array(labels(choices) if choices else [None] * len(moves), object)
    path = Trajectory(states, actions, np.array([move.payoff[0] for move in moves]), tuple(noise), final)
    return replace(result, trajectory=path, variables=tuple(variables), choices=tuple(choices))


def _joined(steps: list[list[Column]]) -> list[Column]:
    """From the columns of each step, the columns of all."""
    return [
        Column(parts[0].name, np.concatenate([part.values for part in parts]), np.arange(len(parts)))
        for parts in zip(*steps, strict=True)
    ]
