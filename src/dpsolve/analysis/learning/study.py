"""Runs each learner many times, and sums the runs up beside the exact answer.

Run k draws its random numbers from the seed (seed, k), and the runs are added up in that order. So the result does
not depend on the number of threads, and run k of every learner starts from the same random numbers.
"""

import threading
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple
lazy from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from dpsolve import jit
from dpsolve.analysis.learning.agent import UPDATE, Agent, new_agent
from dpsolve.analysis.learning.environment import Environment, environment_of
from dpsolve.analysis.learning.episodes import MOST_STEPS_AT_ONCE, STEP_WORK, Recorded, Replayed, Sampled
from dpsolve.analysis.learning.estimation import Estimator, Tally
from dpsolve.analysis.learning.layout import Layout
from dpsolve.analysis.learning.losses import PolicyLosses, rms_error
from dpsolve.analysis.learning.plan import (
    SNAPSHOT_ENTRIES,
    Method,
    Plan,
    Setting,
    Task,
    curve_episodes,
    default_episodes,
    default_steps,
)
from dpsolve.analysis.learning.result import Learner, Snapshot
from dpsolve.analysis.learning.schedules import Formula
from dpsolve.analysis.policies import converged_solution, depends_on_time, induced_problem
from dpsolve.errors import InputError, NoAnswerError, warn
from dpsolve.model.arrays import Bools, Floats
from dpsolve.model.experience import Experience
from dpsolve.model.options import EVERY_STAGE, Keep
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Solution

RETURN_BINS = 250
TYPICAL_STEPS = 10  # in an episode, for deciding whether to compile at once


def learn(task: Task, plan: Plan, experience: Experience | None, is_known: bool) -> list[Learner]:
    """Each setting's learner. Unless the problem `is_known`, it only names the states and actions of `experience`."""
    problem, policy, settings = task
    layout = Layout.of(problem)
    source = environment_of(layout, policy) if experience is None else Recorded.of(layout, experience)
    exact: dict[bool, Solution | None] = {}
    for predicts in {setting.predicts for setting in settings} if is_known else ():
        if not predicts or policy:
            exact[predicts] = _exact(induced_problem(problem, policy) if predicts and policy else problem)
    return [_Study(task, layout, setting, plan, source, exact.get(setting.predicts)).learner() for setting in settings]


def _exact(problem: Problem) -> Solution | None:
    try:
        keep = Keep() if problem.criterion.horizon is None else EVERY_STAGE
        return converged_solution(problem, problem.options._replace(init=None), keep)
    except NoAnswerError as failure:
        warn(f"there is no exact answer to compare with: {failure}")
        return None


class _Tables(NamedTuple):
    """What one run knows after some episodes, as rewards."""

    estimates: Floats
    visited: Bools
    gain: float


class _Run(NamedTuple):
    kept: Sequence[_Tables | Tally]  # one for each snapshot
    returns: Floats
    steps: int
    updates: NDArray[Any]


class _Study:
    """All the runs of one learner."""

    def __init__(
        self,
        task: Task,
        layout: Layout,
        setting: Setting,
        plan: Plan,
        source: Environment | Recorded,
        exact: Solution | None,
    ) -> None:
        self.task, self.layout, self.setting, self.plan = task, layout, setting, plan
        self.source, self.exact = source, exact
        if isinstance(source, Recorded):
            self.episodes, self.cap = len(source.first_step) - 1, int(np.diff(source.first_step).max())
        else:
            self.episodes = plan.episodes or default_episodes(task.problem, layout.n_pairs)
            self.cap = min(plan.steps or default_steps(task.problem), task.problem.criterion.horizon or 2**62)
        self.kept = self._kept_episodes()
        self.formulas = [formula or Formula("alpha", 0.0, {}) for formula in (setting.alpha, setting.epsilon)]
        self.memos = [formula.memo() for formula in self.formulas]
        self.finished, self.interrupted = 0, threading.Event()

    def learner(self) -> Learner:
        layout, plan, setting, problem = self.layout, self.plan, self.setting, self.task.problem
        losses = PolicyLosses(layout, self.exact) if self.exact and not setting.predicts else None
        sums = [
            _Sums(layout, setting.predicts, self.exact, losses if plan.curve or episode == self.episodes else None)
            for episode in self.kept
        ]
        bins = np.linspace(0, self.episodes, min(self.episodes, RETURN_BINS) + 1).round().astype(np.int64)
        returns, binned, steps, first = np.zeros(self.episodes), [], 0, None
        estimator = self._estimator()
        with closing(self._runs()) as runs:
            for run in runs:
                for total, kept in zip(sums, run.kept, strict=True):
                    total.add(self._solved(estimator, kept) if isinstance(kept, Tally) else kept)
                returns += run.returns
                binned.append(np.add.reduceat(run.returns, bins[:-1]) / np.diff(bins))
                steps, first = steps + run.steps, first or run
        assert first is not None
        tally = first.kept[-1]
        return Learner(
            problem=problem,
            method=setting.method.value,
            setting=setting.varied,
            alpha=setting.alpha.text if setting.alpha else None,
            epsilon=setting.epsilon.text if setting.epsilon else None,
            followed=self.task.policy,
            exact=self.exact,
            episodes=self.episodes,
            cap=None if isinstance(self.source, Recorded) else self.cap,
            steps=steps,
            snapshots=tuple(total.snapshot(k, plan.show.wants(k)) for total, k in zip(sums, self.kept, strict=True)),
            losses=sums[-1].losses(),
            returns=problem.sign * returns / plan.runs + 0.0,
            binned_returns=problem.sign * np.array(binned),
            bins=bins,
            updates=first.updates[: plan.explained] if plan.explained else None,
            all_updates_are_kept=len(first.updates) <= plan.explained,
            model=replace(estimator.problem(tally), clock=estimator.layout.problem.clock)
            if isinstance(tally, Tally) and not estimator.on_time
            else None,
        )

    def _kept_episodes(self) -> list[int]:
        entries = self.layout.n_pairs + self.layout.n_nodes
        spans = [range(self.episodes + 1)[span.start : span.stop : span.step] for span in self.plan.show.ranges]
        if (count := sum(map(len, spans))) > 1 and count * (entries + 1000) > SNAPSHOT_ENTRIES:
            raise InputError(f"the tables of {count:,} episodes are too many to keep", "List fewer with --show.")
        curve = curve_episodes(self.episodes, entries) if self.plan.curve else []
        return sorted({self.episodes}.union(curve, *spans))

    def _runs(self) -> Generator[_Run]:
        """In order, though they are made on several threads."""
        runs, source = range(self.plan.runs), self.source
        work = STEP_WORK * len(runs) * self.episodes * min(self.cap, TYPICAL_STEPS)
        jit.foresee(work)
        is_listed = isinstance(source, Environment) and len(source.cumulative)  # filling stacks holds Python's lock
        workers = min(jit.thread_count(), len(runs)) if is_listed and work >= jit.WORTH_IMPORTING else 1
        if workers == 1:
            yield from map(self._run, runs)
            return
        with ThreadPoolExecutor(workers) as pool:
            try:
                yield from pool.map(self._run, runs, buffersize=2 * workers)
            finally:
                self.interrupted.set()

    def _run(self, number: int) -> _Run:
        source, plan, is_model = self.source, self.plan, self.setting.method == Method.MODEL
        if is_model and isinstance(source, Recorded):
            return self._counted(source)
        agent = self._agent(MOST_STEPS_AT_ONCE if is_model else (plan.explained + 1) * (number == 0))
        run: Replayed | Sampled
        if isinstance(source, Recorded):
            run = Replayed(source, agent)
        else:
            run = Sampled(self.layout, source, agent, self.episodes, self.cap, (plan.seed, number))
        estimator, reported = self._estimator(), 0
        kept: list[_Tables | Tally] = []
        for episode in self.kept:
            for _ in run.advance(episode):
                if self.interrupted.is_set():
                    raise InterruptedError
                for formula, schedule in zip(self.formulas, (agent.alpha, agent.epsilon), strict=True):
                    formula.check(schedule)
                if is_model:
                    log = _log(agent)
                    node, pair, next_node = (log[name].astype(np.int64) for name in ("node", "pair", "next_node"))
                    estimator.add(node, pair, log["reward"], next_node)
                    agent.logged[0] = 0
                if plan.progress:
                    self.finished, reported = self.finished + run.episode - reported, run.episode
                    plan.progress(self.finished, plan.runs * self.episodes)
            if is_model:
                kept.append(estimator.without_dead_ends(estimator.tally()))
            else:
                kept.append(_Tables(agent.estimates.copy(), agent.updates > 0, float(agent.gain[0])))
        return _Run(kept, run.returns, run.steps, _log(agent))

    def _counted(self, recorded: Recorded) -> _Run:
        """The method `model` on recorded steps, which needs no loop."""
        agent, estimator, kept, first = self._agent(0), self._estimator(), [], 0
        for stop in recorded.first_step[self.kept]:
            at = slice(first, stop)
            estimator.add(recorded.node[at], recorded.pair[at], recorded.reward[at], recorded.next_node[at])
            kept.append(estimator.tally())
            first = stop
        return _Run(kept, Replayed(recorded, agent).returns, len(recorded.node), _log(agent))

    def _agent(self, logged: int) -> Agent:
        alpha, epsilon = (formula.schedule(memo) for formula, memo in zip(self.formulas, self.memos, strict=True))
        return new_agent(self.layout, self.setting, alpha, epsilon, self.cap, logged)

    def _estimator(self) -> Estimator:
        problem, policy, _ = self.task
        on_time = depends_on_time(problem, policy) if policy and self.setting.predicts else problem.time_varying
        return Estimator(self.layout, self.setting.predicts, on_time)

    @staticmethod
    def _solved(estimator: Estimator, tally: Tally) -> _Tables:
        estimates, gain = estimator.solve(tally)
        return _Tables(estimates, ~np.isnan(estimates), gain)


def _log(agent: Agent) -> NDArray[Any]:
    return agent.log.view(UPDATE)[: agent.logged[0]]


class _Mean:
    """The mean of arrays, over those that are not NaN in each place."""

    def __init__(self, size: int) -> None:
        self.total, self.count = np.zeros(size), np.zeros(size, np.int32)

    def add(self, values: Floats) -> None:
        is_known = ~np.isnan(values)
        np.add(self.total, values, out=self.total, where=is_known)
        self.count += is_known

    def mean(self) -> Floats:
        return np.divide(self.total, self.count, out=np.full(len(self.total), np.nan), where=self.count > 0)


class _Sums:
    """The runs so far, at one snapshot."""

    def __init__(self, layout: Layout, predicts: bool, exact: Solution | None, losses: PolicyLosses | None) -> None:
        self.layout, self.exact, self.evaluator = layout, exact, losses
        self.q = None if predicts else _Mean(layout.n_pairs)
        self.values, self.visited = _Mean(layout.n_nodes), np.zeros(layout.n_nodes, bool)
        self.gain_and_error = _Mean(2)
        self.policies: list[int] = []

    def add(self, tables: _Tables) -> None:
        layout, (values, visited, gain) = self.layout, tables
        if self.q is not None:
            q, values = values, layout.best(values)
            self.q.add(q)
            if self.evaluator:
                self.policies.append(self.evaluator.add(layout.greedy(q, values)))
        self.values.add(values)
        self.visited[visited if self.q is None else layout.node_of_pair[visited]] = True
        self.gain_and_error.add(np.array([gain, rms_error(layout, values, self.exact) if self.exact else np.nan]))

    def losses(self) -> Floats | None:
        return self.evaluator.losses()[self.policies] if self.evaluator else None

    def snapshot(self, episode: int, is_listed: bool) -> Snapshot:
        problem, losses = self.layout.problem, self.losses()
        gain, error = self.gain_and_error.mean().tolist()
        loss = np.nan if losses is None else float(np.median(losses))
        return Snapshot(
            layout=self.layout,
            episode=episode,
            is_listed=is_listed,
            q_by_pair=None if self.q is None else problem.sign * self.q.mean() + 0.0,
            values_by_node=problem.sign * self.values.mean() + 0.0,
            visited_by_node=self.visited,
            gain=problem.sign * gain * self.layout.rate + 0.0 if problem.criterion.average else None,
            loss=None if np.isnan(loss) else loss,
            rms_error=None if np.isnan(error) else error,
        )
