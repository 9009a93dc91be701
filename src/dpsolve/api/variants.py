"""One problem under many settings."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from dpsolve import arithmetic
from dpsolve.api.checks import stated, with_horizon
from dpsolve.errors import InputError
from dpsolve.limits import HORIZON
from dpsolve.model.criterion import Criterion
from dpsolve.model.settings import Settings
lazy from dpsolve.kinds.dependence import is_polynomial, uses
lazy from dpsolve.loading import open_problem


class Variants:
    """A file or a problem under any settings. A model that differs only in its criterion is built once."""

    def __init__(self, source: Any, root: str | Path | None, exact: bool = False) -> None:
        self.file = open_problem(source, root) if isinstance(source, str | Path) else None
        self.problem = None if self.file else stated(source, exact)
        self.exact = exact
        self._built: dict[tuple[Any, ...], Any] = {}

    def build(self, settings: Settings) -> Any:
        finite = settings.horizon is not None and settings.horizon <= HORIZON
        params = {name: value if isinstance(value, float) else id(value) for name, value in settings.params.items()}
        key = (*params.items(), settings.gamma is None, finite or settings.horizon)
        built = self._built.get(key, self.problem)
        if built and (problem := _with_criterion(built, settings, self.file is None)):
            return problem
        if self.file is None:
            raise InputError("these settings need the model to be built again", "Give the file instead of the problem.")
        if len(self._built) >= 64:
            self._built.clear()
        self._built[key] = self.file.build(settings, self.exact)
        return self._built[key]

    def has_param(self, name: str) -> bool:
        return self.file is not None and name in self.file.spec.params

    def is_polynomial(self, name: str, replaced: Mapping[str, Any]) -> bool:
        return self.file is not None and is_polynomial(self.file.spec, name, replaced)

    def refuse_use_of_horizon(self) -> None:
        if self.file and not self.has_param("T") and (use := next(uses(self.file.spec, "T"), None)):
            raise use.error("this depends on the horizon T, so there is no steady cost", "Use a param instead.")


def _with_criterion(problem: Any, settings: Settings, is_given: bool) -> Any:
    """The problem with the criterion of the settings, or None if that takes another build."""
    gamma, horizon, average, params = settings
    before = problem.criterion
    criterion = Criterion(before.gamma if gamma is None else gamma, before.horizon)
    if horizon is not None:
        criterion = with_horizon(criterion, horizon, problem.kind == "lqr" and problem.continuous)
    if average or (before.average and gamma is None and criterion.horizon is None):
        criterion = Criterion(average=True)
    stale = problem.reads_criterion or (problem.time_varying and criterion.horizon != before.horizon)
    if (is_given and params) or (stale and criterion != before):
        return None
    if getattr(problem, "is_exact", False) and criterion.gamma is not before.gamma:
        with arithmetic.using(problem.fraction_table):
            criterion = criterion._replace(gamma=arithmetic.decoded(arithmetic.from_python(criterion.gamma)))
    return replace(problem, criterion=criterion)
