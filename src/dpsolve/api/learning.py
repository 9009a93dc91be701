"""Learning from sampled or recorded steps."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from dpsolve import jit
from dpsolve.api.checks import criterion_for, is_real, require_one_of, settings_for, whole
from dpsolve.api.studies import MOST_SETTINGS, listed
from dpsolve.api.variants import Variants
from dpsolve.errors import InputError, warn
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.options import Keep
from dpsolve.model.problem import Problem
lazy from dpsolve.analysis.learning import plan, study
lazy from dpsolve.analysis.learning.plan import Method, Plan, Setting, Task
lazy from dpsolve.analysis.learning.result import Learner, Learning
lazy from dpsolve.analysis.learning.schedules import Formula
lazy from dpsolve.analysis.policies import completed
lazy from dpsolve.model.policy import Policy
lazy from dpsolve.model.rounding import rounded
lazy from dpsolve.submissions.experience import Recording
lazy from dpsolve.submissions.initial import read_initial
lazy from dpsolve.submissions.policy import read_policy

Rate = float | str
EXPLAINED_UPDATES = 50
MOST_EXPLAINED = 100_000


def learn(
    source: Any = None,
    method: str | Iterable[str] | None = None,
    *,
    experience: str | Path | None = None,
    policy: Any = None,
    alpha: Rate | Iterable[Rate] | None = None,
    epsilon: Rate | Iterable[Rate] | None = None,
    init: Any = None,
    episodes: float | None = None,
    steps: float | None = None,
    runs: float | None = None,
    seed: int | None = None,
    show: int | Iterable[int] | Keep | None = None,
    trace: bool = False,
    explain: bool | int = False,
    gamma: float | Iterable[float] | None = None,
    horizon: float | Iterable[float] | None = None,
    average: bool = False,
    params: Mapping[str, Any] | None = None,
    root: str | Path | None = None,
    threads: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Learning:
    """Learn a problem, or a file, from sampled steps; or from the recorded steps in the table `experience`.

    The methods are q, sarsa and expected-sarsa for control, td and mc to predict a `policy`, and model. `alpha` and
    `epsilon` are numbers, or formulas of `visits` and `episode`. These, `method`, `gamma`, `horizon` and each of
    `params` may be lists, as may `init` if it lists numbers or formulas: there is a learner for every combination.

    Each of the result's `learners` has estimates `q` and `values`, their greedy `policy`, and its exact `loss`. Its
    `snapshots` hold the tables after the episodes in `show`, and with `trace` at up to 100 more, each with its loss.
    `explain` keeps the first 50 updates, or so many. `progress` is called with a learner's episodes so far and in all.
    """
    if source is None and experience is None:
        raise InputError("there is nothing to learn from", "Give a problem, recorded experience, or both.")
    sampling = {"episodes": episodes, "steps": steps, "runs": runs, "seed": seed}
    how = _plan(sampling, experience is not None)._replace(
        show=_shown(show), curve=bool(trace), explained=_explained(explain), progress=progress
    )
    recording = None if experience is None else Recording(Path(experience))
    methods = _methods(listed(method), policy is not None, recording)
    rates = {"alpha": listed(alpha), "epsilon": listed(epsilon), "init": _inits(init)}
    changes = {"gamma": listed(gamma), "horizon": listed(horizon)}
    values = {name: listed(given) for name, given in (params or {}).items()}
    if source is None and (values or policy is not None):
        raise InputError(f"{'--set' if values else '--policy'} needs a problem, beside the recorded experience")
    if (
        count := math.prod(len(v) or 1 for v in (methods, *(rates | changes).values(), *values.values()))
    ) > MOST_SETTINGS:
        raise InputError(f"these are {count:,} combinations, and the limit is {MOST_SETTINGS:,}")

    models, tasks = None if source is None else Variants(source, root), []
    for (criterion, varied), (chosen, also_varied) in product(_combinations(changes), _combinations(values)):
        if models is not None:
            problem = _finite(models.build(settings_for(**criterion, average=average, params=chosen))).stored()
        elif recording is not None:
            problem = recording.problem(_criterion(**criterion, average=average))
        followed = None if policy is None else completed(problem, read_policy(problem, policy))
        settings = _settings(problem, followed, recording, methods, rates, varied | also_varied)
        tasks.append(Task(problem, followed, settings))
    for name, given in rates.items():
        if given and all(getattr(setting, name) is None for setting in tasks[0].settings):
            warn(f"--{name} is not used: it plays no part in {' or '.join(methods)} here.")

    learners: list[Learner] = []
    with jit.threads(None if threads is None else whole("threads", threads, 1)):
        for task in tasks:
            recorded = recording.experience(task.problem, is_own=source is None) if recording else None
            learners += study.learn(task, how, recorded, is_known=source is not None)
    return Learning(tuple(learners), how.runs, None if recording else how.seed, str(experience) if recording else None)


def _plan(sampling: Mapping[str, Any], is_recorded: bool) -> Plan:
    given = {name: value for name, value in sampling.items() if value is not None}
    most = {"episodes": plan.MOST_EPISODES, "steps": plan.MOST_STEPS, "runs": plan.MOST_RUNS, "seed": math.inf}
    for name, value in given.items():
        if is_recorded:
            raise InputError(f"--{name} is for sampled steps", "Recorded steps are replayed once, in order.")
        given[name] = value if type(value) is int and value > 0 else whole(name, value, int(name != "seed"))
        if given[name] > most[name]:
            raise InputError(f"{given[name]:,} {name} are too many: the limit is {most[name]:,}")
    return Plan(**given)


def _shown(show: Any) -> Keep:
    if isinstance(show, Keep):
        return show
    episodes = [whole("an episode to show", episode, 0) for episode in listed(show)]
    return Keep(tuple(range(episode, episode + 1) for episode in episodes))


def _explained(explain: bool | int) -> int:
    count = EXPLAINED_UPDATES * explain if isinstance(explain, bool) else whole("explain", explain, 0)
    return min(count, MOST_EXPLAINED)


def _inits(init: Any) -> list[Any]:
    """A list or a tuple of numbers and formulas is several. Anything else, such as an array by state, is one."""
    if isinstance(init, list | tuple) and all(isinstance(item, str) or is_real(item) for item in init):
        return list(init)
    return [] if init is None else [init]


def _methods(given: Sequence[Any], has_policy: bool, recording: Recording | None) -> list[Method]:
    only_predicts = has_policy or (recording is not None and not recording.has_actions)
    names = [str(name).lower().replace("_", "-").removesuffix("-learning") for name in given]
    for name in names:
        require_one_of(plan.METHODS, name, "method")
    return list(dict.fromkeys(map(Method, names or ["td" if only_predicts else "q"])))


def _combinations(choices: Mapping[str, Sequence[Any]]) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """Each way to choose a value for every name that has any; and beside it, only the names that have several."""
    given = {name: values for name, values in choices.items() if values}
    every = [dict(zip(given, values, strict=True)) for values in product(*given.values())]
    return [(chosen, {name: chosen[name] for name in given if len(given[name]) > 1}) for chosen in every]


def _criterion(average: bool, gamma: float | None = None, horizon: float | None = None) -> Any:
    if gamma is None and horizon is None and not average:
        raise InputError("recorded experience does not say how rewards add up", "Add --gamma 0.9, or --gamma 1.")
    return criterion_for(gamma, horizon, average)


def _finite(problem: Any) -> Problem:
    if not isinstance(problem, Problem):
        raise InputError("an lqr problem has no table to learn", "State it as a system, with its variables on a grid.")
    if problem.criterion.horizon == 0:
        raise InputError("there is nothing to learn: the horizon is 0")
    return rounded(problem) if problem.is_exact else problem


def _settings(
    problem: Problem,
    policy: Policy | None,
    recording: Recording | None,
    methods: Sequence[Method],
    rates: Mapping[str, Sequence[Any]],
    varied: Mapping[str, Any],
) -> list[Setting]:
    """Every method, with every combination of those numbers that it uses."""
    settings = []
    for method in methods:
        predicts = _predicts(method, problem, policy, recording)
        acts = recording is None and policy is None and not predicts
        learns = method != Method.MODEL or acts
        explores = acts or method == Method.EXPECTED_SARSA
        uses = {"alpha": learns, "epsilon": explores, "init": learns}
        for chosen, differing in _combinations({name: rates[name] for name in rates if uses[name]}):
            chosen = {"alpha": plan.default_alpha(method, problem), "epsilon": plan.default_epsilon(method)} | chosen
            alpha = _formula("alpha", chosen["alpha"], problem) if learns else None
            epsilon = _formula("epsilon", chosen["epsilon"], problem) if explores else None
            init = read_initial(problem, "init", chosen["init"]) if "init" in chosen else None
            if init is not None and not all(map(math.isfinite, (init.min(), init.max()))):
                raise InputError("--init must be finite, or no update could move it")
            settings.append(Setting(method, predicts, alpha, epsilon, init, {**varied, **differing}))
    return settings


def _formula(name: str, given: Any, problem: Problem) -> Formula:
    if not (isinstance(given, str) or is_real(given)):
        raise InputError(f"{name} must be a number or a formula, not {given!r}")
    formula = Formula(name, given, problem.params)
    if name == "alpha" and formula.constant == 0:
        raise InputError("with alpha = 0 nothing would be learned", "Write a decimal with a point, as in 0.5.")
    return formula


def _predicts(method: Method, problem: Problem, policy: Policy | None, recording: Recording | None) -> bool:
    """Whether the method learns a policy's values here, or else the best actions. Refuses one that can do neither."""
    mdp, lacks_actions = problem.mdp, recording is not None and not recording.has_actions
    if problem.criterion.average and method == Method.MONTE_CARLO:
        raise InputError("mc has no form for the average criterion, whose returns never end", "Use td.")
    if problem.criterion.average and method != Method.MODEL and (mdp.action == NO_ACTION).any():
        cause = f"under the average criterion {method} needs runs that never end, and this problem's can"
        raise InputError(cause, "Use --gamma 1 for the total, or the method model.")
    if recording and method in (Method.SARSA, Method.MONTE_CARLO):
        recording.require_whole_episodes(f"The method {method}")
    if method in (Method.TD, Method.MONTE_CARLO):
        if policy is None and recording is None and mdp.n_pairs > mdp.n_states:
            raise InputError(f"{method} predicts the values of a policy, and none is given", "Add --policy.")
        return True
    if method == Method.MODEL:
        return policy is not None or lacks_actions
    if lacks_actions:
        raise InputError(f"{method} needs each step's action", "Add a column 'action', or use td, mc or model.")
    if policy is not None and method != Method.Q_LEARNING:
        raise InputError(f"{method} chooses its own actions, so it cannot follow --policy", "Use td, mc, model or q.")
    return False
