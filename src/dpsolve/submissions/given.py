"""Opens what a policy or a table of values was given as: a formula, a file or a text, or lists and mappings."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from dpsolve import arithmetic, limits
from dpsolve.errors import InputError, Place
from dpsolve.io import files, yaml
from dpsolve.io.located import Fields, Located, Source, Text
from dpsolve.io.spec import expect
from dpsolve.kinds.context import Context, is_file
from dpsolve.model.problem import Problem
lazy from dpsolve.io.arrays import read_npy
lazy from dpsolve.submissions.sections import method_named

_FILE_NAME = re.compile(r"(?is)[^{}\[\]]*\.(csv|tsv|txt|json|ya?ml|npy|md|tex|dat|out|xlsx?)|\.{0,2}/.*|.*/\.\./.*")
_STRUCTURED = re.compile(r"(\s*(#.*|---)\n)*+\s*([\[{]|- \[|[^\n:]{1,200}:(\s*\n[ -]+\S[^\n]*:| .*\n\s*[^\n:]+:\s))")


class Given(NamedTuple):
    """A file may have both `data` and `text`: what parses as YAML need not be meant as YAML."""

    data: Any = None  # `Text` for a word or a formula; else lists, mappings and arrays
    text: Source | None = None
    place: Place | None = None  # of whatever has no place of its own
    name: str = ""  # the file or the formula, for a heading
    from_file: bool = False  # then nothing in it is evaluated, or may name a further file
    syntax_error: InputError | None = None  # why a .json or .yaml file has no data


def open_given(given: Any, option: str, size: int | None = None) -> Given:
    """`given` is an option's text, a path, a value in a problem file, or Python data.

    For a submission, `size` is about how many numbers an answer has. That limits the size of its file.
    """
    named_at = given.place if isinstance(given, Located) else None
    if isinstance(given, Fields) and is_file(given):
        return _read(files.named_path(expect(given.field("file"), Text)), named_at, size)
    if isinstance(given, os.PathLike):
        return _read(Path(given), None, size)
    if hasattr(given, "to_csv") and list(given.index) != list(range(len(given))):  # from pandas, with labels
        return _parsed(Source(option, given.to_csv()), size)._replace(name="")
    if not isinstance(given, str):
        return Given(given, place=named_at)
    if given == "-" and not named_at:
        return _parsed(files.read_stdin(limits.submission_bytes(size)), size)
    text = given if isinstance(given, Text) else as_text(given, option)
    if "\n" in given.strip():
        source = Source(text.source.name, given, lines_above=text.line + 1 if named_at else 0)
        return _parsed(source, size)._replace(name="")
    path = text.source.folder / given
    if _FILE_NAME.fullmatch(given) or (os.path.exists(path) and ("/" in given or not os.path.isdir(path))):
        return _read(files.named_path(text) if named_at else path, named_at, size)
    is_inline = not named_at and text.startswith(("[", "{"))
    return Given(yaml.parse(text.source) if is_inline else text, place=text.place, name=str(text))


def answer_size(problem: Problem) -> int:
    """How many numbers the fullest answer has: one for each pair at each time."""
    return problem.mdp.n_pairs * ((problem.criterion.horizon or 0) + 1)


def method_of(opened: Given) -> str | None:
    """The method that a submission names."""
    if isinstance(opened.data, Mapping) and "method" in opened.data:
        return method_named(f"method: {opened.data['method']}"[:200])
    return method_named(opened.text.text[:5000] + opened.text.text[-1000:]) if opened.text else None


def as_text(text: str, option: str) -> Text:
    return Text(text.strip()).at(Source(option, text.strip()), 0, 0)


def context_of(problem: Any) -> Context:
    """A context in which formulas see what those of the problem file saw."""
    context = Context()
    gamma, horizon, _ = context.criterion = problem.criterion
    context.params = dict(problem.params)
    context.scope = (
        {"gamma": arithmetic.encoded(gamma)} | ({} if horizon is None else {"T": float(horizon)}) | context.params
    )
    return context


def _read(path: Path, named_at: Place | None, size: int | None) -> Given:
    if size is not None and not files.is_stream(path):
        if not files.lies_in(path, [path.parent]):
            raise InputError(f"'{path}' is a link to somewhere outside its folder", "Hand in the file itself.")
        if os.path.exists(path) and not os.path.isfile(path):
            raise InputError(f"'{path}' is not an ordinary file", "Hand in a file with the answer in it.")
    if path.suffix.lower() == ".npy":
        limit = limits.MODEL_FILE_BYTES if size is None else limits.submission_bytes(size)
        return Given(read_npy(path, named_at, limit), None, Place(str(path)), str(path), True)
    return _parsed(files.read_source(path, named_at, limits.submission_bytes(size)), size)


def _parsed(source: Source, size: int | None) -> Given:
    text, whole = source.text, Text().at(source, -1, 0)
    if "\0" in text:
        raise whole.error("this is not a text file", "Save it as CSV or as plain text.")
    if not text.strip():
        raise whole.error("the file is empty")
    given = Given(None, source, whole.place, source.name, True)
    is_declared = source.name.lower().endswith((".json", ".yaml", ".yml"))
    if not (is_declared or _STRUCTURED.match(text[:5000] + "\n")):
        return given
    with suppress(ValueError, RecursionError):  # JSON is also YAML, whose parser is slower but says what is wrong
        if isinstance(data := json.loads(text, object_pairs_hook=_without_repeats), dict | list):
            return given._replace(data=data)
    try:
        files.check_size(len(text), source.name, limits.submitted_yaml_bytes(size), None)
        root = yaml.parse(source)
    except InputError as error:
        return given._replace(syntax_error=error if is_declared else None)
    return given if isinstance(root, Text) else given._replace(data=root)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise ValueError
    return mapping
