"""Gymnasium environments that publish their model as a table `P`, and such tables on their own."""

import inspect
from collections.abc import Iterator, Mapping
from numbers import Real
from types import SimpleNamespace
from typing import Any

import numpy as np

from dpsolve import arithmetic
from dpsolve.errors import InputError, Place, did_you_mean, warn
from dpsolve.io.located import Fields, Items, Node, Text
from dpsolve.io.spec import expect
from dpsolve.kinds.context import Context
from dpsolve.kinds.exact import with_snapshot
from dpsolve.kinds.finite import as_problem
from dpsolve.kinds.mdp.spec import SourceSpec
from dpsolve.kinds.mdp.transitions import FindTerminal, Model, Transitions, listed_dynamics
from dpsolve.model.arrays import Floats
from dpsolve.model.criterion import Criterion
from dpsolve.model.problem import ENDED, Problem, Start
from dpsolve.model.spaces import Axis, Drawing, Marks, States

_TABULAR = "gymnasium.envs.toy_text."
_WORDS = {"true": True, "false": False, "null": None}
# The classes whose `step` leaves rewards and moves as they are.
_TRANSPARENT = {"Wrapper", "ObservationWrapper", "TimeAwareObservation", "TimeLimit", "OrderEnforcing"}
_TRANSPARENT |= {"PassiveEnvChecker", "Autoreset", "RecordEpisodeStatistics", "Monitor"}
_TRANSPARENT |= {"RecordVideo", "RenderCollection", "HumanRendering"}


def from_environment(env: Any, criterion: Criterion) -> Problem:
    """States and actions keep the environment's numbers, so `solution.policy[observation]` can be played."""
    problem = _problem(env, criterion)
    env = getattr(env, "unwrapped", env)
    if type(env).__module__.startswith(_TABULAR):
        problem = with_snapshot(problem, _problem, env)
    if problem.build_exactly:
        return problem
    table = SimpleNamespace(P=getattr(env, "P", env), initial_state_distrib=getattr(env, "initial_state_distrib", ()))
    return with_snapshot(problem, _problem, table)


def _problem(env: Any, criterion: Criterion) -> Problem:
    model = _read(env, criterion, None, lambda states: np.zeros(0, int))
    for note in model.notes:
        warn(*note)
    drawn = {"drawing": model.drawing, "marks": model.marks or {}}
    return as_problem("mdp", model.dynamics, "reward", criterion, None, **model.start._asdict(), **drawn)


def read_named(source: SourceSpec, context: Context, find_terminal: FindTerminal) -> Model:
    name = expect(source.written.field("gymnasium"), Text)
    try:
        import gymnasium
        from gymnasium.envs.registration import load_env_creator
    except ImportError:
        raise name.error("Gymnasium is not installed", "Install dpsolve with its extra 'gymnasium'.") from None
    # gymnasium.make imports whatever precedes a colon in a name, so it is given only its own tabular environments.
    known = {key: spec for key, spec in gymnasium.registry.items() if str(spec.entry_point).startswith(_TABULAR)}
    if name not in known:
        raise name.error(f"{name.shown} is not one of Gymnasium's tabular environments", did_you_mean(name, known))
    parameters = inspect.signature(load_env_creator(str(known[name].entry_point))).parameters
    options = {str(key): _option(node, context) for key, node in source.options.items()}
    for key in options.keys() & parameters.keys():
        _check_option(key, options[key], parameters[key].default, source.options[Text(key)])
    try:
        env = gymnasium.make(known[name], **options)
    except Exception as error:  # an environment may raise anything at arguments that it does not like
        reason = f"{type(error).__name__}: {str(error).partition(' was raised from')[0][:200]}"
        raise source.error("options", f"Gymnasium cannot make {name} with these options ({reason})") from None
    return _read(env, context.criterion, name.place, find_terminal)


def _option(node: Node, context: Context) -> Any:
    if isinstance(node, Fields):
        return {key.label: _option(value, context) for key, value in node.items()}
    if isinstance(node, Items):
        node.check_thousands()
        return [_option(item, context) for item in node]
    if node.style or not isinstance(node.label, str):
        return node.label
    try:
        return _WORDS[node.lower()] if node.lower() in _WORDS else context.number(node)
    except InputError:  # no formula, but a word such as 8x8
        return str(node)


def _check_option(key: str, value: Any, default: Any, node: Node) -> None:
    """Gymnasium checks no types, so any text would count as true, and any unknown letter as ice."""

    def is_number(item: Any) -> bool:
        return type(item) in (int, float)

    if isinstance(default, bool):
        if value not in (True, False, "true", "True"):
            raise node.error(f"'{key}' is true or false, not {value!r}", "Write true or false, without quotes.")
    elif is_number(default) and not is_number(value):
        raise node.error(f"'{key}' must be a number")
    elif isinstance(default, tuple):
        if not (isinstance(value, list) and len(value) == len(default) and all(map(is_number, value))):
            raise node.error(f"'{key}' must be a list of {len(default)} numbers")
    elif key == "desc" and value is not None:
        is_lake = isinstance(value, list) and all(isinstance(row, str | list) for row in value)
        if not (is_lake and all(letter in ("S", "F", "H", "G") for row in value for letter in row)):
            raise node.error("'desc' must be a list of rows of the letters S, F, H and G")


def _read(env: Any, criterion: Criterion, place: Place | None, find_terminal: FindTerminal) -> Model:
    """`env` is an environment or its table."""
    notes = [(note, place) for note in _wrapper_notes(env, criterion, place)]
    env = getattr(env, "unwrapped", env)
    table = env if isinstance(env, Mapping | list | tuple) else getattr(env, "P", None)
    if table is None:
        hint = "FrozenLake, Taxi and CliffWalking have one."
        raise InputError("this environment has no table of transitions, P", hint, place)
    if getattr(env, "fickle_passenger", False):
        raise InputError("the environment's table P leaves out its fickle passenger, so it cannot be solved", "", place)
    made_with = getattr(getattr(env, "spec", None), "kwargs", {})
    if made_with.get("map_name", "") is None and made_with.get("desc") is None:
        lake = [row.tobytes().decode() for row in env.desc]
        notes.append((f"this lake was generated at random, anew each time. To keep it, give desc: {lake}", place))
    transitions, names = _transitions(table, place), np.arange(len(table))
    if arithmetic.is_exact():
        transitions = _as_meant(transitions, env, made_with, are_options_encoded=place is not None)
    actions = np.arange(transitions.action.max() + 1)
    transitions = transitions.only(~np.isin(transitions.state, find_terminal(States((Axis("state", names),)))))
    weights = np.asarray(getattr(env, "initial_state_distrib", ()), float)
    if arithmetic.is_exact():  # equal weights, such as 1/300, stay equal whatever their digits
        is_uniform = len(set(weights[weights > 0].tolist())) < 2
        weights = arithmetic.decoded(weights > 0 if is_uniform else arithmetic.from_python(weights))
    start = Start.drawn_from(weights / weights.sum()) if weights.shape == names.shape and weights.any() else Start()
    dynamics = listed_dynamics(transitions, names, actions, lambda item: place)
    drawing, marks = _map_of(env, len(table))
    return Model(dynamics, "reward", start=start, notes=notes, drawing=drawing, marks=marks)


def _map_of(env: Any, n_states: int) -> tuple[Drawing | None, Marks]:
    """The grid of a lake or a cliff, whose states are numbered row by row, with its special cells."""
    classes = {cls.__name__ for cls in type(env).__mro__ if cls.__module__.startswith("gym")}
    if "FrozenLakeEnv" in classes:
        shape, moves = env.desc.shape, ("left", "down", "right", "up")
        marks = {"hole": np.flatnonzero(env.desc == b"H"), "goal": np.flatnonzero(env.desc == b"G")}
    elif "CliffWalkingEnv" in classes:
        shape, moves = env.shape, ("up", "right", "down", "left")
        marks = {"cliff": np.flatnonzero(env._cliff), "goal": np.array([n_states - 1])}
    else:
        return None, {}
    states = States((Axis("row", np.arange(shape[0])), Axis("col", np.arange(shape[1]))))
    if len(states) != n_states:  # a subclass has added states
        return None, {}
    return Drawing(states, {str(number): move for number, move in enumerate(moves)}), marks


def _as_meant(transitions: Transitions, env: Any, options: Mapping[str, Any], are_options_encoded: bool) -> Transitions:
    """The table with its numbers encoded. Gymnasium's own environments work theirs out in doubles, by known formulas.

    A move succeeds at a given rate, which is 1/3 on the lake and the cliff by default, or slips to either side.
    """
    meant: dict[float, float] = {}
    if type(env).__module__.startswith(_TABULAR):
        rate = options.get("success_rate", getattr(env, "rainy_probability", 1 / 3))
        if are_options_encoded:
            meant = {number: number for number in (rate, *options.get("reward_schedule", ()))}
        if rate == 1 / 3 and not (are_options_encoded and "success_rate" in options):
            meant[rate] = arithmetic.ratio(1.0, 3.0)
        success = arithmetic.decoded(meant.get(rate) or arithmetic.from_python(rate))
        meant.setdefault((1.0 - rate) / 2.0, arithmetic.encoded((1 - success) / 2))

    def encoded(numbers: Floats) -> Floats:
        distinct, places = np.unique(numbers, return_inverse=True)
        return np.array([meant.get(number) or arithmetic.from_python(number) for number in distinct.tolist()])[places]

    return transitions._replace(probability=encoded(transitions.probability), payoff=encoded(transitions.payoff))


def _wrapper_notes(env: Any, criterion: Criterion, place: Place | None) -> Iterator[str]:
    """Refuse a wrapper that may change rewards or moves, and mention a time limit."""
    while env is not getattr(env, "unwrapped", env) and hasattr(env, "env"):
        owner = next(cls for cls in type(env).__mro__ if "step" in vars(cls))
        is_library = owner.__module__.startswith(("gym", "stable_baselines"))
        if not (is_library and owner.__name__ in _TRANSPARENT):
            cause = f"the wrapper {type(env).__name__} may change rewards or moves, and the table P does not show that"
            hint = "Pass a copy of env.unwrapped.P with the same changes, or env.unwrapped if it makes none."
            raise InputError(cause, hint, place)
        limit = env._max_episode_steps if owner.__name__ == "TimeLimit" else None
        if limit is not None and (criterion.horizon is None or criterion.horizon > limit):
            yield f"the environment's time limit of {limit} steps is not in the model; --horizon {limit} imposes it"
        env = env.env


def _transitions(table: Any, place: Place | None) -> Transitions:
    try:
        rows = [
            (state, action, _named(target, len(table)) if terminated else target, terminated, probability, reward)
            for state, actions in _numbered(table)
            for action, outcomes in _numbered(actions)
            for probability, target, reward, terminated, *_ in outcomes
        ]
        numbers = np.array(rows, float).reshape(-1, 6).T
        nowhere = (numbers[2] == ENDED) & (numbers[3] != 0)
        numbers[2, nowhere] = 0
        if not (numbers[:4] == abs(np.floor(numbers[:4]))).all() or numbers[[0, 2]].max() >= len(table):
            raise ValueError
    except TypeError, ValueError:
        hint = "P[state][action] lists (probability, next state, reward, terminated), and states count from 0."
        raise InputError("the table P has an unknown form", hint, place) from None
    state, action, target, terminated = numbers[:4].astype(np.int32)
    return Transitions(state, action, np.where(nowhere, ENDED, target), numbers[4], numbers[5], terminated != 0)


def _named(target: Any, n_states: int) -> Any:
    """A step that ends the run may name anything, or nothing, as its next state."""
    return target if isinstance(target, Real) and 0 <= float(target) < n_states and target % 1 == 0 else ENDED


def _numbered(table: Any) -> Any:
    return table.items() if hasattr(table, "items") else enumerate(table)
