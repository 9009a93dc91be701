"""Tells what a policy or a table of values was given as: a formula, a table of text, or lists and mappings."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from dpsolve import limits
from dpsolve.errors import InputError, Place
from dpsolve.io import document, files
from dpsolve.io.located import Fields, Located, Source, Text
from dpsolve.io.spec import expect
from dpsolve.kinds.context import Context, is_file

_FILE_NAME = re.compile(r"(?i)[^{}\[\]]*\.(csv|tsv|txt|json|ya?ml|npy|md|dat|out|xlsx?)|\.{0,2}/.*")
_STRUCTURED = re.compile(r"(\s*(#.*|---)\n)*+\s*([\[{]|- \[|[^\n:]{1,200}:(\s*\n[ -]+\S[^\n]*:| .*\n\s*[^\n:]+:\s))")


class Given(NamedTuple):
    content: Any  # `Text` for a word or a formula, `Source` for a table, or else lists, mappings and arrays
    place: Place | None = None  # to blame for whatever has no place of its own
    name: str = ""  # the file or the formula, for a heading
    from_file: bool = False  # then nothing in it may name a further file


def open_given(given: Any, folder: Path, option: str) -> Given:
    """`given` is an option's text, a path, a value in a problem file, or Python data."""
    named_at = given.place if isinstance(given, Located) else None
    if isinstance(given, Fields) and is_file(given):
        return _read(folder / expect(given.field("file"), Text), named_at)
    if isinstance(given, os.PathLike):
        return _read(folder / given, None)
    if not isinstance(given, str):
        return Given(given, named_at)
    if given == "-" and not named_at:
        return _parsed(files.read_stdin())
    if "\n" in given.strip():
        above = "\n" * (given.line + 1) if isinstance(given, Text) else ""
        return _parsed(Source(named_at.source if named_at else option, above + given))._replace(name="")
    is_there = os.path.exists(folder / given) and ("/" in given or not os.path.isdir(folder / given))
    if is_there or _FILE_NAME.fullmatch(given):
        return _read(folder / given, named_at)
    text = given if isinstance(given, Text) else as_text(given, option)
    inline = not named_at and text.startswith(("[", "{"))
    return Given(document.parse(text.source) if inline else text, text.place, str(text))


def as_text(text: str, option: str) -> Text:
    return Text(text.strip()).at(Source(option, text.strip()), 0, 0)


def context_of(problem: Any, folder: Path) -> Context:
    """In which formulas see what those of the problem file saw."""
    context = Context(folder)
    gamma, horizon, _ = context.criterion = problem.criterion
    context.params = dict(problem.params)
    context.scope = {"gamma": gamma} | ({} if horizon is None else {"T": float(horizon)}) | context.params
    return context


def _read(path: Path, named_at: Place | None) -> Given:
    if path.suffix.lower() == ".npy":
        from dpsolve.io.tables.binary import read_npy

        return Given(read_npy(path, named_at), Place(str(path)), str(path), True)
    return _parsed(files.read_source(path, named_at))


def _parsed(source: Source) -> Given:
    whole = Text().at(source, -1, 0)
    if "\0" in source.text:
        raise whole.error("this is not a text file", "Save it as CSV or as plain text.")
    if not source.text.strip():
        raise whole.error("the file is empty")
    return Given(_content(source), whole.place, source.name, True)


def _content(source: Source) -> Any:
    text = source.text
    if re.match(r"\s*\[", text) and "," not in text:  # as NumPy prints an array
        return Source(source.name, re.sub(r"[\[\]']", " ", text), source.private)
    is_declared = source.name.lower().endswith((".json", ".yaml", ".yml")) or re.match(r"\s*[\[{]", text)
    if not (is_declared or _STRUCTURED.match(text[:5000] + "\n")):
        return source
    with suppress(ValueError, RecursionError):  # JSON is also YAML, whose parser is slower but says what is wrong
        if isinstance(data := json.loads(text, object_pairs_hook=_without_repeats), dict | list):
            return data
    files.check_size(len(text), source.name, limits.PROBLEM_FILE_BYTES, None)
    try:
        root = document.parse(source)
    except InputError:
        if is_declared:
            raise
        return source  # a table under lines such as "Name: ..."
    return source if isinstance(root, Text) else root


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise ValueError
    return mapping
