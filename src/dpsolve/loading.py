"""From a path, standard input or a bundled name to a problem."""

import dataclasses
import os
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dpsolve import arithmetic, limits
from dpsolve.errors import InputError, Place, nearest
from dpsolve.io import files, yaml
from dpsolve.io.located import Fields, Source, Text, as_written
from dpsolve.io.spec import choose
from dpsolve.kinds.context import Context
from dpsolve.kinds.exact import in_fractions, not_finite
from dpsolve.kinds.params import evaluate_params
from dpsolve.kinds.registry import KINDS, find_kind
from dpsolve.kinds.spec import ProblemSpec, SolverSpec
from dpsolve.model.options import METHODS, Options
from dpsolve.model.problem import Problem
from dpsolve.model.settings import Settings
from dpsolve.submissions.initial import read_initial
lazy from dpsolve.io.arrays import read_archive
lazy from dpsolve.io.digest import digest_of
lazy from dpsolve.kinds.mdp.archive import CRITERION

MODEL_SUFFIXES = (".csv", ".tsv", ".npz", ".mat")


@dataclasses.dataclass(frozen=True)
class ProblemFile:
    """A file that has been read and checked, and can be built under any settings."""

    spec: ProblemSpec

    def build(self, settings: Settings = Settings(), exact: bool = False) -> Any:  # noqa: B008
        """A `Problem`, or an `LQRProblem`. An exact problem holds fractions."""
        if not exact:
            return self._with_options(*self._build(settings))
        if self.spec.kind.lower() == "lqr":
            raise not_finite()
        with arithmetic.using(arithmetic.FractionTable()):
            problem, context = self._build(settings)
            return self._with_options(in_fractions(problem), context)

    def _build(self, settings: Settings) -> tuple[Any, Context]:
        spec = self.spec
        context = evaluate_params(spec, settings, spec.written.source.folder)
        problem = find_kind(spec.kind.lower()).build(spec, context)
        common: dict[str, Any] = {
            "name": str(spec.name or "").strip(),
            "description": str(spec.description or "").strip(),
            "params": context.params,
            "reads_criterion": context.reads_criterion or problem.reads_criterion,
        }
        if isinstance(problem, Problem):
            common["definition"] = partial(_definition, spec.written, dict(settings.params))
        if context.incomplete and problem.has_choices:
            raise context.incomplete
        if context.incomplete:
            common["incomplete"] = context.incomplete
            context.incomplete.hint += (
                "\nAs a plain Markov chain it needs neither payoffs nor a criterion: try 'dpsolve chain'."
            )
        if isinstance(problem, Problem):
            again = settings._replace(params=deepcopy(dict(settings.params)))
            common["build_exactly"] = partial(self.build, again, exact=True)
        return dataclasses.replace(problem, **common), context

    def _with_options(self, problem: Any, context: Context) -> Any:
        if self.spec.solver is None:
            return problem
        return dataclasses.replace(problem, options=_options(SolverSpec.read(self.spec.solver), problem, context))


def _definition(written: Fields, params: dict[str, Any]) -> bytes:
    model = Fields({key: node for key, node in written.items() if key not in ("name", "description", "solver")})
    texts = sorted((name, str(np.asarray(value, object).tolist())) for name, value in params.items())
    return digest_of(model) + repr(texts).encode()


def open_problem(name: str | Path, root: str | Path | None = None) -> ProblemFile:
    """Read a path, "-" for standard input, the name of a bundled problem, or a model in a table or an archive.

    The files that it names must lie in its own folder or in `root`.
    """
    if root is not None and not os.path.isdir(root):
        raise InputError(f"there is no folder '{root}'", "", Place("--root"))
    if name == "-":
        source, folder = files.read_stdin(limits.PROBLEM_FILE_BYTES), Path()
    else:
        path = _find(Path(name))
        if path.suffix.lower() in MODEL_SUFFIXES:
            return ProblemFile(_model_spec(path))
        source = files.read_source(path, limit=limits.PROBLEM_FILE_BYTES)
        folder = Path() if files.is_stream(path) else path.parent
    roots = (folder,) if root is None else (folder, Path(root))
    return read_problem(dataclasses.replace(source, folder=folder, roots=roots))


def read_problem(source: Source) -> ProblemFile:
    root = yaml.parse(source)
    if not isinstance(root, Fields):
        raise root.error("a problem file is a list of 'key: value' lines", "Start with 'kind: grid', for example.")
    if "kind" not in root:
        for key in root:
            if hint := nearest(key, ["kind"]):
                raise key.error(f"unknown key {key.shown}", hint)
        raise root.error("'kind' is missing", f"Add 'kind: ...' with one of {', '.join(KINDS)}.")
    return ProblemFile(find_kind(choose(root.field("kind"), KINDS, "kind")).spec.read(root))


def bundled() -> dict[str, Path]:
    """The problems that come with the package, by name."""
    package = Path(__file__).parent
    folder = package / "problems" if (package / "problems").is_dir() else package.parent.parent / "problems"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def _find(path: Path) -> Path:
    """The path itself, unless it is only a bare name: then the bundled problem of that name."""
    if len(path.parts) != 1 or path.suffix not in ("", ".yaml") or os.path.isfile(path):
        return path
    known = bundled()
    if path.stem in known:
        return known[path.stem]
    if os.path.exists(path):
        return path
    hint = nearest(path.stem, known) or files.similar(path) or "'dpsolve examples' lists the bundled problems."
    raise InputError(f"there is no file or bundled problem '{path}'", hint)


def _model_spec(path: Path) -> ProblemSpec:
    """What a problem file would say to read this model."""
    keys: dict[str, Any] = {"kind": "mdp", "source": {"file": str(path)}}
    if path.suffix.lower() in (".npz", ".mat"):
        criterion, _ = read_archive(path, Place(str(path)), CRITERION)
        keys |= {key: str(value.squeeze()) for key, value in criterion.items()}
    return find_kind("mdp").spec.read(as_written(keys, Text().at(Source(str(path), ""), -1, 0)))


def _options(solver: SolverSpec, problem: Any, context: Context) -> Options:
    given: dict[str, Any] = {}
    if solver.method is not None:
        given["method"] = choose(solver.method, METHODS, "method")
    for key in ("tol", "rtol", "stop_change"):
        if (node := getattr(solver, key)) is not None:
            given[key] = context.number(node, 0, what=key)
            if given[key] == 0:
                raise node.error(f"{key} must be above 0")
            if key == "rtol" and given[key] >= 1:
                raise node.error("rtol must be below 1", "For six correct figures, write 1e-6.")
    for key, least, most in (("iterations", 0, limits.ITERATIONS), ("max_iter", 1, 1e15)):
        if (node := getattr(solver, key)) is not None:
            given[key] = context.whole(node, least, most, key)
    for key in ("init", "init_policy"):
        if (node := getattr(solver, key)) is not None:
            given[key] = read_initial(problem, key, node)
    return Options().overridden(**given)
