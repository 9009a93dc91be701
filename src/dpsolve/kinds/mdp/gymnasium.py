"""Gymnasium environments that publish their model as a table `P`."""

from typing import Any

import numpy as np

from dpsolve.errors import InputError, Place, did_you_mean
from dpsolve.io.located import Fields, Items, Node, Text
from dpsolve.io.spec import expect
from dpsolve.kinds.context import Context
from dpsolve.kinds.finite import as_problem
from dpsolve.kinds.mdp.spec import SourceSpec
from dpsolve.kinds.mdp.transitions import Model, Transitions, listed_dynamics
from dpsolve.model.criterion import Criterion
from dpsolve.model.problem import ENDED, Problem

_TABULAR = "gymnasium.envs.toy_text."
_WORDS = {"true": True, "false": False, "null": None}


def from_environment(env: Any, criterion: Criterion) -> Problem:
    """States and actions keep the environment's numbers, so `solution.policy[observation]` can be played."""
    model = _read(env, None)
    return as_problem("mdp", model.dynamics, "reward", criterion, None, start=model.start)


def read_named(source: SourceSpec, context: Context) -> Model:
    name = expect(source.written.field("gymnasium"), Text)
    try:
        import gymnasium
    except ImportError:
        raise name.error("Gymnasium is not installed", "Install it: pip install 'dpsolve[gymnasium]'.") from None
    # gymnasium.make imports whatever precedes a colon in a name, so it is given only its own tabular environments.
    known = {key: spec for key, spec in gymnasium.registry.items() if str(spec.entry_point).startswith(_TABULAR)}
    if name not in known:
        raise name.error(f"{name.shown} is not one of Gymnasium's tabular environments", did_you_mean(name, known))
    options = {str(key): _option(value, context) for key, value in source.options.items()}
    try:
        env = gymnasium.make(known[name], **options)
    except Exception as error:  # an environment may raise anything at arguments that it does not like
        reason = f"{type(error).__name__}: {str(error).partition(' was raised from')[0][:200]}"
        raise source.error("options", f"Gymnasium cannot make {name} with these options ({reason})") from None
    return _read(env, name.place)


def _option(node: Node, context: Context) -> Any:
    if isinstance(node, Fields):
        return {key.label: _option(value, context) for key, value in node.items()}
    if isinstance(node, Items):
        return [_option(item, context) for item in node]
    if node.style or not isinstance(node.label, str):
        return node.label
    if node.lower() in ("yes", "no", "on", "off"):  # as text, each would count as true
        raise node.error(f"{node.shown} is a name here, and switches nothing on or off", "Write true or false.")
    try:
        return _WORDS[node.lower()] if node.lower() in _WORDS else context.number(node)
    except InputError:  # no formula, but a word such as 8x8
        return str(node)


def _read(env: Any, place: Place | None) -> Model:
    env = getattr(env, "unwrapped", env)
    if not hasattr(env, "P"):
        hint = "FrozenLake, Taxi and CliffWalking have one."
        raise InputError("this environment has no table of transitions, P", hint, place)
    if getattr(env, "fickle_passenger", False):
        raise InputError("the environment's table P leaves out its fickle passenger", "Turn that option off.", place)
    try:
        rows = [
            (state, action, ENDED if terminated else target, probability, reward)
            for state, actions in _numbered(env.P)
            for action, outcomes in _numbered(actions)
            for probability, target, reward, terminated, *_ in outcomes
        ]
        numbers = np.array(rows, float).reshape(-1, 5).T
        state, action, target = numbers[:3].astype(np.int32)
        if min(state.min(), action.min()) < 0 or max(state.max(), target.max()) >= len(env.P) or target.min() < ENDED:
            raise ValueError
    except (TypeError, ValueError):
        hint = "P[state][action] lists (probability, next state, reward, terminated), and states count from 0."
        raise InputError("the environment's table P has an unknown form", hint, place) from None
    transitions = Transitions(state, action, target, numbers[3], numbers[4])
    dynamics = listed_dynamics(transitions, np.arange(len(env.P)), np.arange(action.max() + 1), lambda item: place)
    starts = np.flatnonzero(getattr(env, "initial_state_distrib", ()))
    return Model(dynamics, "reward", start=int(starts[0]) if len(starts) == 1 else None)


def _numbered(table: Any) -> Any:
    return table.items() if hasattr(table, "items") else enumerate(table)
