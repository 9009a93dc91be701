"""The frames of a solution, an evaluation or a comparison: one for each iteration or stage."""

from collections.abc import Iterator

import numpy as np

from dpsolve.analysis.lookahead import first_optimal, look_ahead_in, restricted
from dpsolve.analysis.policies import look_ahead
from dpsolve.model.arrays import Floats
from dpsolve.model.options import KEEP_ALL
from dpsolve.model.policy import Policy
from dpsolve.model.solution import Iteration, Lookahead, Solution
from dpsolve.report.page.frames import Backup, Frame, Track, room_for_frames, sample_for
from dpsolve.report.parts.randomised import probability_cells, taken
from dpsolve.report.parts.sample import Sample
from dpsolve.report.parts.steps import early, gain_range, iteration_facts, method_name
from dpsolve.report.style import Style, bound


def track_of(solution: Solution, style: Style, title: str = "", tracks: int = 1, given: Policy | None = None) -> Track:
    """`tracks` is the number that share the page, and `given` the policy whose values these are, if not the best."""
    sample = sample_for(solution.problem, style)
    frames = _Frames(solution, sample, style, room_for_frames(sample, tracks), given)
    if solution.problem.criterion.horizon is not None:
        return Track(title, sample, list(frames.of_stages()))
    note = "a sweep shows the actions that are greedy for its values"
    return Track(title, sample, list(frames.of_iterations()), note if len(solution.trace) > 1 else "")


class _Frames:
    def __init__(self, solution: Solution, sample: Sample, style: Style, room: int, given: Policy | None) -> None:
        self.solution, self.problem, self.sample, self.given = solution, solution.problem, sample, given
        self.style, self.room = style, room
        self.letter = "h" if self.problem.criterion.average else "V"

    def of_iterations(self) -> Iterator[Frame]:
        solution = self.solution
        kept = {step.k: step for step in solution.trace}
        last = Iteration(solution.iterations, solution.values, None, solution.error_bound, solution.method)
        kept.setdefault(last.k, last)
        for k in self._chosen(list(kept)):
            yield self._answer() if k == last.k and solution.converged else self._iteration(kept[k], kept.get(k - 1))

    def of_stages(self) -> Iterator[Frame]:
        solution, horizon = self.solution, self.problem.criterion.horizon or 0
        kept = {stage.to_go: (stage.values, stage.decisions) for stage in solution.stages}
        if solution.iterations not in kept:
            kept[solution.iterations] = solution.values, solution.decisions if solution.iterations == horizon else None
        for k in self._chosen(sorted(kept)):
            (values, decisions), t, backup = kept[k], horizon - k, None
            if k - 1 in kept:
                later, heading = kept[k - 1][0], f"backup at time {t}"
                known = decisions.lookahead if decisions and self.problem.drawable else None
                backup = self._backup(heading, t, later, f"V_{k - 1}", f"V_{k}", known)
            frame = Frame(k, f"k = {k} to go, at time t = {t}", values, decisions if k else None, backup)
            yield self._with_given_policy(frame, t) if k else frame

    def _chosen(self, numbers: list[int]) -> list[int]:
        """Those that --show picks, or as many as there is room for; and always the last."""
        show = self.style.show or KEEP_ALL
        return early([k for k in numbers[:-1] if show.wants(k)] + numbers[-1:], self.room)

    def _answer(self) -> Frame:
        solution, problem = self.solution, self.problem
        whose = "the policy's values" if self.given else "the optimal values"
        known = solution.decisions.lookahead if problem.drawable else None
        makes = "gain + h" if problem.criterion.average else "V"
        backup = self._backup(f"backup on {whose}", 0, solution.values, self.letter, makes, known)
        facts = {"error ≤": bound(solution.error_bound)}
        if not solution.bias_is_certified:
            whose, facts = "the bias is not certified", {"with error ≤": bound(solution.gain_bound or 0.0)}
        if solution.gain is not None:
            facts = {"gain": gain_range(solution.gain)} | facts
        title = f"k = {solution.iterations}: {whose}"
        frame = Frame(solution.iterations, title, solution.values, solution.decisions, backup, _sentence(facts))
        return self._with_given_policy(frame, 0)

    def _iteration(self, step: Iteration, before: Iteration | None) -> Frame:
        problem, now = self.problem, f"{self.letter}_{step.k}"
        ahead = self._look_ahead(0, step.values, step.gain)
        if before and step.method == "vi" and not problem.criterion.average:
            backup = self._backup(f"the backup that makes {now}", 0, before.values, f"V_{before.k}", now)
        elif step.policy is not None:
            backup = self._backup(f"improvement of policy {step.k}", 0, step.values, now, f"T{now}", ahead)
        else:
            backup = self._backup(f"one backup on {now}", 0, step.values, now, f"T{now}", ahead)
        if step.policy is not None:
            ahead = ahead._replace(optimal=ahead.action == step.policy[ahead.state])
        how = "policy evaluation" if self.given else method_name(step, problem)
        title = ": ".join(filter(None, [f"k = {step.k}", how]))
        decisions = first_optimal(ahead, len(problem.states))
        return Frame(step.k, title, step.values, decisions, backup, _sentence(iteration_facts(step, problem)))

    def _look_ahead(self, t: int, values: Floats, gain: Floats | None = None) -> Lookahead:
        if gain is not None and self.problem.drawable and not self.problem.factored:
            return restricted(look_ahead(self.problem, t, values, gain), self.sample.states)
        return look_ahead_in(self.problem, t, values, self.sample.states)

    def _backup(
        self, heading: str, t: int, later: Floats, reads: str, makes: str, known: Lookahead | None = None
    ) -> Backup:
        ahead = self._look_ahead(t, later) if known is None else restricted(known, self.sample.states)
        remark = f"Each line is a next state, with the mean {self.problem.objective}." if self.problem.sample else ""
        backup = Backup(heading, t, ahead, later, reads, makes, remark=remark)
        if self.given is None:
            return backup
        rule = restricted(taken(self.problem, self.given, t).lookahead, self.sample.states)
        chance = dict(zip(_pairs(rule), rule.q.tolist(), strict=True))
        return backup._replace(probability=np.array([chance.get(p, 0.0) for p in _pairs(ahead)]))

    def _with_given_policy(self, frame: Frame, t: int) -> Frame:
        if self.given is None:
            return frame
        cells = probability_cells(self.sample.layout, self.given, t, self.sample.states)
        return frame._replace(decisions=taken(self.problem, self.given, t), cells=cells)


def _pairs(ahead: Lookahead) -> Iterator[tuple[int, int]]:
    return zip(ahead.state.tolist(), ahead.action.tolist(), strict=True)


def _sentence(facts: dict[str, str]) -> str:
    return ", ".join(f"{words} {figure}" for words, figure in facts.items())
