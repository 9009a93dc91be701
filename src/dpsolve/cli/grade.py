import glob
import os
import re
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from dpsolve.api.grading import grade, grade_roster, refuse_beside_roster
from dpsolve.api.variants import Variants
from dpsolve.cli import streams
from dpsolve.cli.options import FILE, Changes, Solving, real
from dpsolve.cli.output import Output
from dpsolve.cli.progress import status
from dpsolve.errors import InputError, Place

WITHOUT = ("q", "trace", "show")
VARIADIC = {"--values": "(?s).+", "--policy": "(?s).+"}
_PART_NAMES = {"v", "value", "values", "p", "pi", "policy", "policies", "k"}


def command(
    changes: Changes,
    solving: Solving,
    output: Output,
    file: Annotated[str | None, FILE] = None,
    values: Annotated[list[str] | None, typer.Option(metavar="V...", help="Submitted tables of values.")] = None,
    policy: Annotated[list[str] | None, typer.Option(metavar="P...", help="Submitted policies.")] = None,
    roster: Annotated[
        Path | None, typer.Option(metavar="CSV", help="A row for each student: name, params, values, policy.")
    ] = None,
    within: Annotated[
        float | None, real("How far a value may be off (default 0.01, less if all values are below 1).", "E")
    ] = None,
) -> None:
    """Check submitted values and policies; exit 1 if any is wrong.

    Any optimal action passes, and walls and terminal cells are ignored. With --iterations K, the values must be
    V_K. Tables and policies are paired by their paths, as ann/values.csv with ann/policy.txt, or else in order.
    Where a known mistake, such as another discount, gives the submitted numbers, it is named.

    Examples:
      dpsolve grade grid4x3 --values values.csv --policy arrows.txt --within 0.001
      dpsolve grade grid4x4 --values class/*.csv --iterations 3 --output marks.csv
      dpsolve grade homework.yaml --roster class.csv
    """
    values, policy = _expanded(values or []), _expanded(policy or [])
    if file is None and len(longer := max(policy, values, key=len)) > 1:
        file = longer.pop()  # it came last, and was taken for one more submission
    if file is None:
        raise InputError("no problem is given", "Write its file first: dpsolve grade FILE --values ...")
    if output.output and output.output.resolve() in (Path(name).resolve() for name in values + policy):
        raise InputError(f"--output would overwrite the submission '{output.output}'", "Write it somewhere else.")
    if roster is None:
        submissions, problem = _paired(values, policy), changes.load(file)
        ask = partial(grade, submissions=submissions, within=within)
        grading = output.answer(ask, problem, solving.options(problem))
    else:
        refuse_beside_roster(bool(values or policy))
        models = Variants(file, changes.root)
        with status("Marking"):
            grading = grade_roster(models, changes.settings, roster, within, solving.options)
        output.deliver(grading)
    if not output.prints_text:  # which lists them
        for verdict in grading.verdicts:
            for error in verdict.errors:
                streams.report(InputError(error.cause, error.hint, error.place or Place(verdict.name), error.others))
    if not grading.passed:
        raise typer.Exit(1)


def _expanded(names: list[str]) -> list[str]:
    """With each pattern replaced by the files that it matches, which Windows' shells leave to the program."""
    expanded = []
    for name in names:
        is_pattern = re.search(r"[*?]", name) and not os.path.lexists(name)
        expanded += (is_pattern and sorted(glob.glob(name))) or [name]
    return expanded


def _paired(values: list[str], policies: list[str]) -> list[tuple[str, dict[str, Any]]]:
    """Each student's name and files. They are paired by path, since by order one missing file would shift all."""
    if not (values and policies):
        return [(name, {"values": name}) for name in values] + [(name, {"policy": name}) for name in policies]
    tables, rules = ({_owner(name): name for name in names} for names in (values, policies))
    if tables.keys() & rules.keys() and (len(tables), len(rules)) == (len(values), len(policies)):
        pairs = [(tables.get(owner), rules.get(owner)) for owner in tables | rules]
    elif len(values) == len(policies):
        pairs = list(zip(values, policies, strict=True))
    else:
        cause = f"{len(values):,} tables of values cannot be paired with {len(policies):,} policies"
        raise InputError(cause, "Name them alike, as ann/values.csv and ann/policy.txt, or grade each kind alone.")
    return [
        (
            " + ".join(dict.fromkeys(filter(None, (table, rule)))),
            {
                "values": table or InputError("no values were handed in"),
                "policy": rule or InputError("no policy was handed in"),
            },
        )
        for table, rule in pairs
    ]


def _owner(name: str) -> tuple[str, ...]:
    path = Path(name)
    return tuple(word for word in re.split(r"[\W_]+", f"{path.parent}/{path.stem}".lower()) if word not in _PART_NAMES)
