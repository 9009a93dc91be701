"""From a path, standard input or a bundled name to a problem."""

import dataclasses
import os
from pathlib import Path
from typing import Any

from dpsolve import limits
from dpsolve.errors import InputError, Place
from dpsolve.io import document, files
from dpsolve.io.located import Fields, Source, Text, as_written, nearest
from dpsolve.io.spec import choose
from dpsolve.kinds.context import Context
from dpsolve.kinds.params import evaluate_params
from dpsolve.kinds.registry import KINDS, find_kind
from dpsolve.kinds.spec import ProblemSpec, SolverSpec
from dpsolve.model.options import METHODS, Options
from dpsolve.model.settings import Settings

MODEL_SUFFIXES = (".csv", ".tsv", ".npz")


@dataclasses.dataclass(frozen=True)
class ProblemFile:
    """A file that has been read and checked, and can be built under any settings."""

    spec: ProblemSpec
    name: str  # as messages call it
    folder: Path  # what its paths are relative to

    def build(self, settings: Settings = Settings()) -> Any:  # noqa: B008
        """A `Problem`, or an `LQRProblem`."""
        spec = self.spec
        context = evaluate_params(spec, settings, self.folder)
        problem = find_kind(spec.kind.lower()).build(spec, context)
        common = {
            "name": str(spec.name or "").strip(),
            "description": str(spec.description or "").strip(),
            "params": context.params,
            "reads_criterion": context.reads_criterion or getattr(problem, "reads_criterion", False),
        }
        problem = dataclasses.replace(problem, **{key: common[key] for key in common if hasattr(problem, key)})
        if spec.solver is None:
            return problem
        return dataclasses.replace(problem, options=_options(SolverSpec.read(spec.solver), problem, context))


def open_problem(source: str | Path) -> ProblemFile:
    """Read a path, "-" for standard input, the name of a bundled problem, or a .csv or .npz model."""
    if source == "-":
        return read_problem(files.read_stdin(limits.PROBLEM_FILE_BYTES), Path())
    path = _find(Path(source))
    if path.suffix.lower() in MODEL_SUFFIXES:
        return ProblemFile(_model_spec(path), str(path), Path())
    return read_problem(files.read_source(path, limit=limits.PROBLEM_FILE_BYTES), path.parent)


def read_problem(source: Source, folder: Path) -> ProblemFile:
    root = document.parse(source)
    if not isinstance(root, Fields):
        raise root.error("a problem file is a list of 'key: value' lines", "Start with 'kind: grid', for example.")
    if "kind" not in root:
        for key in root:
            if hint := nearest(key, ["kind"]):
                raise key.error(f"unknown key {key.shown}", hint)
        raise root.error("'kind' is missing", f"Add 'kind: ...' with one of {', '.join(KINDS)}.")
    return ProblemFile(find_kind(choose(root.field("kind"), KINDS, "kind")).spec.read(root), source.name, folder)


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
    if path.suffix.lower() == ".npz":
        from dpsolve.io.tables.binary import read_npz

        criterion, _ = read_npz(path, Place(str(path)), ("gamma", "horizon", "average"))
        keys |= {key: str(value) for key, value in criterion.items()}
    return find_kind("mdp").spec.read(as_written(keys, Text().at(Source(str(path), ""), -1, 0)))


def _options(solver: SolverSpec, problem: Any, context: Context) -> Options:
    given: dict[str, Any] = {}
    if solver.method is not None:
        given["method"] = choose(solver.method, METHODS, "method")
    for key in ("tol", "stop_change"):
        if (node := getattr(solver, key)) is not None:
            given[key] = context.number(node, 0, what=key)
            if given[key] == 0:
                raise node.error(f"{key} must be above 0")
    for key, least in (("iterations", 0), ("max_iter", 1)):
        if (node := getattr(solver, key)) is not None:
            given[key] = context.whole(node, least, what=key)
    if solver.init is not None:
        from dpsolve.submissions.values import read_values

        given["init"] = read_values(problem, solver.init, context.folder)
    if solver.init_policy is not None:
        from dpsolve.submissions.policy import read_actions

        given["init_policy"] = read_actions(problem, solver.init_policy, context.folder)
    return Options(**given)
