"""The params and the criterion in force: the file's, under the caller's settings."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dpsolve import arithmetic, limits
from dpsolve.errors import InputError, did_you_mean
from dpsolve.io import yaml
from dpsolve.io.located import Node, Source, Text
from dpsolve.kinds.context import Context, is_file, read_table, texts
from dpsolve.kinds.spec import FiniteSpec, ProblemSpec
from dpsolve.model.settings import Settings
from dpsolve.model.spaces import Axis
lazy from dpsolve.kinds.dependence import indices_of
lazy from dpsolve.kinds.tables import as_param

# These two take their turn among the params, under names that no param can have.
_HORIZON, _DISCOUNT = "the horizon", "the discount"
_OPTIONS = {"gamma": "--gamma", "discount": "--gamma", "T": "--horizon", "horizon": "--horizon"}
_WORD = re.compile(r"(?!not )[^\W\d]\w*( (?!(if|and|or|in)\b)\w+)*")  # such as `idle` or `on hold`


def evaluate_params(spec: ProblemSpec, settings: Settings, folder: Path) -> Context:
    """Evaluate the params in order, and gamma and T as soon as the params that they use are known.

    `folder` is what a path in `settings` is relative to.
    """
    context = Context()
    pending = _given_params(spec, settings, folder)
    if spec.kind.lower() == "system":
        context.labels = _labels(spec, pending)
    criterion = _given_criterion(spec, settings, context)
    for name, key in (("T", _HORIZON), ("gamma", _DISCOUNT)):
        if name in pending and getattr(spec, _OPTIONS[name][2:]) == name and criterion[key] not in (None, name, "inf"):
            pending[name] = criterion[key]  # `horizon: T` makes the param T the horizon, so --horizon sets both
    pending |= criterion
    used = {name: context.names(given) if isinstance(given, Node) else () for name, given in pending.items()}
    needs = {name: {_key(other, spec) for other in others} for name, others in used.items()}
    _check_order(spec, needs)
    while pending:
        waiting = len(pending)
        for name in list(pending):
            if not any(need in pending for need in needs[name]):
                _define(name, pending.pop(name), context, spec.time_is_continuous)
        if len(pending) == waiting:
            name = _DISCOUNT if _DISCOUNT in pending else _HORIZON
            raise pending[name].error(f"{name} depends on itself", "Define it without gamma and T.")
    return context


def join_params(spec: ProblemSpec, context: Context, axes: Sequence[Axis]) -> None:
    """Once the states are known, join the labels of the params' tables to them, and evaluate the later params again."""
    is_stale = False
    for name, node in context.written.items():
        if is_file(node) and (matrix := read_table(node, blanks=False)):
            if (joined := as_param(matrix, axes, indices_of(spec, name))) is not None:
                context.define(name, joined)
                is_stale = True
        elif is_stale:
            context.define(name, context.evaluate(node))


def _given_params(spec: ProblemSpec, settings: Settings, folder: Path) -> dict[str, Any]:
    for key in spec.params:
        if not key.isidentifier():
            raise key.error(f"{key.shown} cannot name a param", "Use letters, digits and _, starting with a letter.")
    given: dict[str, Any] = {str(name): node for name, node in spec.params.items()}
    for name, value in settings.params.items():
        if name not in given:
            hint = f"Use {_OPTIONS[name]}." if name in _OPTIONS else did_you_mean(name, given) or "It has no params."
            raise InputError(f"the problem has no param '{name}' to set", hint)
        is_text = isinstance(value, str)
        given[name] = yaml.parse(Source(f"--set {name}", value or "''", folder=folder)) if is_text else value
    return given


def _given_criterion(spec: ProblemSpec, settings: Settings, context: Context) -> dict[str, Text | None]:
    """The text of the horizon and of the discount. Both are None for the average criterion."""
    if spec.gamma is not None and spec.discount is not None:
        raise spec.error("discount", "'discount' is another name for 'gamma'", "Keep one of the two.")
    for key in ("gamma", "discount", "horizon"):
        if spec.average and getattr(spec, key) is not None:
            raise spec.error(key, f"'average: true' excludes '{key}'", "Keep one of the two.")
    replaced = settings.gamma is not None or settings.horizon not in (None, math.inf)
    if settings.average and replaced:
        raise InputError("--average excludes --gamma and --horizon", "Give one or the other.")
    if settings.average or (spec.average and not replaced):
        return {_HORIZON: None, _DISCOUNT: None}
    horizon = _setting("--horizon", settings.horizon, spec.horizon)
    gamma = _setting("--gamma", settings.gamma, spec.discount if spec.gamma is None else spec.gamma)
    if gamma is None and horizon is None and spec.default_gamma is None:
        hint = "Add 'gamma: 0.9' (or 1 for no discount), 'horizon: 10' or 'average: true', or give --gamma."
        hint = hint if spec.written.line >= 0 else "Give --gamma, --horizon or --average."  # for a bare model file
        context.incomplete = spec.error("kind", "the problem has no criterion: no gamma, horizon or average", hint)
        if not isinstance(spec, FiniteSpec):
            raise context.incomplete
        return {_HORIZON: None, _DISCOUNT: None}
    return {_HORIZON: horizon, _DISCOUNT: _setting("gamma", spec.default_gamma or 1, None) if gamma is None else gamma}


def _setting(option: str, value: float | None, written: Text | None) -> Text | None:
    if value is None:
        return written
    return Text(arithmetic.to_text(arithmetic.from_python(value))).at(Source(option, ""), -1, 0)


def _key(name: str, spec: ProblemSpec) -> str:
    """The entry that a name in a formula depends on: a param, or else the criterion's gamma or T."""
    return name if name in spec.params else {"gamma": _DISCOUNT, "T": _HORIZON}.get(name, name)


def _labels(spec: ProblemSpec, params: Mapping[str, Any]) -> set[str]:
    """The words in a system's params that are labels, such as `idle`, and not misspelt names.

    A word is a label if a domain lists it, or if its list or mapping holds nothing but words.
    """
    listed = {text for key in ("states", "actions") if key in spec.written for text in texts(spec.written.field(key))}
    taken, labels = {*params, "gamma", "T", "pi", "inf", "true", "false", "True", "False"}, set[str]()
    for node in params.values():
        written = set(texts(node)) if isinstance(node, Node) else set()
        words = {text for text in written if _WORD.fullmatch(text)} - taken
        are_all_words = not isinstance(node, Text) and words == written
        labels |= words if are_all_words else words & listed
    return labels


def _check_order(spec: ProblemSpec, needs: dict[str, set[str]]) -> None:
    below = set(spec.params)
    for name in spec.params:
        if early := needs[name] & below:
            cause = f"'{name}' uses '{min(early)}', which is not above it"
            raise name.error(cause, "A param may use only those above it.")
        below.remove(name)


def _define(name: str, given: Any, context: Context, continuous: bool) -> None:
    if name == _DISCOUNT:
        gamma = 1.0 if given is None else context.number(given, 0, 1, "gamma")
        context.criterion = context.criterion._replace(gamma=gamma, average=given is None)
        context.scope.setdefault("gamma", gamma)
    elif name != _HORIZON and isinstance(given, Node):
        context.written[name] = given
        context.define(name, context.evaluate(given))
    elif name != _HORIZON:
        context.define(name, _from_python(name, given))
    elif given is not None and context.number(given) != math.inf:
        horizon = context.number(given) if continuous else context.whole(given, 0, limits.HORIZON, "the horizon")
        if continuous and not horizon > 0:
            raise given.error(f"in continuous time the horizon must be above 0, not {horizon:g}")
        context.criterion = context.criterion.with_horizon(int(horizon) if horizon % 1 == 0 else horizon)
        context.scope.setdefault("T", float(horizon))


def _from_python(name: str, value: Any) -> Any:
    if isinstance(value, Mapping):
        return {label: _from_python(name, item) for label, item in value.items()}
    try:
        numbers = np.array(value, float)
    except TypeError, ValueError:
        numbers = np.array(np.nan)
    if np.isnan(numbers).any():
        raise InputError(f"the param '{name}' must be a number, a table of numbers or a mapping of them")
    numbers = np.asarray(arithmetic.from_python(value)) if arithmetic.is_exact() else numbers
    return numbers if numbers.ndim else float(numbers)
