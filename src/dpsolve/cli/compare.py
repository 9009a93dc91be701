import re
import sys
from typing import Annotated, Any

from typer import BadParameter, Exit, Option

from dpsolve.api.studies import LECTURE_GRID, MOST_SETTINGS, compare_variants
from dpsolve.api.variants import Variants
from dpsolve.cli import streams
from dpsolve.cli.options import FILE, NUMBER, Root, Solving, assignments, number
from dpsolve.cli.output import Output
from dpsolve.cli.progress import progress
from dpsolve.errors import InputError, Place
from dpsolve.io.located import SPLIT_NUMBER, WITHOUT_THOUSANDS
from dpsolve.model.options import METHODS, Options
from dpsolve.report.results.comparison import label

_NUMBERS = r"(?i)[-+−.,/\d_e]*(\d|inf)([-+−.,/\d_e]|inf)*"
VARIADIC = {
    "--gamma": _NUMBERS,
    "--horizon": _NUMBERS,
    "--method": r"(?i)(({}|all),?)+".format("|".join(METHODS)),
    "--set": rf"{_NUMBERS}|\w+=.*",
}
_RANGE = re.compile(r"([-+−]?[\d.]*\d) *\.\. *([-+−]?[\d.]*\d)")


def command(
    solving: Solving,
    output: Output,
    file: Annotated[str | None, FILE] = None,
    gamma: Annotated[list[str] | None, Option(metavar="G...", help="Discounts: 0.5 0.9")] = None,
    horizon: Annotated[list[str] | None, Option(metavar="T...", help="Horizons: 1 5 inf, or 1..10")] = None,
    method: Annotated[list[str] | None, Option(metavar="M...", help=f"Of {' '.join(METHODS)}, or all.")] = None,
    params: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=A,B", help="Values of a param, or a range: 0..3. A list goes in [brackets]."),
    ] = None,
    average: Annotated[bool, Option("--average", help="Optimise the long-run average per step.")] = False,
    root: Root = None,
) -> None:
    """Solve under several settings and mark where the policies differ.

    Every combination is solved. Without FILE, the problem is the lecture's 4x4 grid.

    Examples:
      dpsolve compare --gamma 0.5 0.9
      dpsolve compare grid4x3 --set living=-2,-0.04
      dpsolve compare inventory --set capacity=2..5
      dpsolve compare forest --horizon 1 5 inf
      dpsolve compare frozenlake --method vi gs pi
    """
    for text in (*(horizon or ()), *(params or ())):
        if found := SPLIT_NUMBER.search(text):
            raise InputError(f"the comma splits '{found[0]}' into two numbers", WITHOUT_THOUSANDS)
    if file is None:
        streams.say(f"No FILE was given, so this is the lecture's 4x4 grid ({LECTURE_GRID}).")
    choices: dict[str, list[Any]] = {
        "gamma": [value for word in _words(gamma) for value in _numbers(word, "--gamma")],
        "horizon": [value for word in _words(horizon) for value in _numbers(word, "--horizon")],
        "method": [word.lower() for word in _words(method)],
    }
    with progress(Options()) as watched:

        def options(problem: Any, method: str | None) -> Options:
            chosen = solving._replace(method=method).options(problem)
            return chosen._replace(keep=output.keep(problem), progress=watched.progress)

        comparison = compare_variants(
            Variants(file or LECTURE_GRID, root), choices, _params(params or []), average, options
        )
    output.deliver(comparison)
    failed = [trial for trial in comparison.trials if trial.failure]
    if not (output.prints_text and sys.stdout.isatty()):  # a page on the screen has said it already
        for trial in failed:
            streams.say(f"{label(trial)}: {trial.failure}", "failed")
    if failed:
        raise Exit(2 if any(isinstance(trial.failure, InputError) for trial in failed) else 3)


def _words(given: list[str] | None) -> list[str]:
    return [word for text in given or () for word in text.replace(",", " ").split()]


def _numbers(word: str, option: str) -> list[float]:
    if span := _RANGE.fullmatch(word):
        return _range(span, option)
    try:
        return [number(word)]
    except BadParameter as mistake:
        raise InputError(mistake.message, place=Place(option)) from None


def _range(span: re.Match[str], option: str) -> list[float]:
    """The whole numbers from one end to the other, both included."""
    if "." in span[1] + span[2] or option == "--gamma":
        hint = "List the values instead, such as 0.5,0.75,1."
        raise InputError(f"{span[0]} has no step: a range goes through whole numbers", hint, Place(option))
    low, high = (float(end.replace("−", "-")) for end in span.groups())
    if not 0 <= high - low < MOST_SETTINGS:
        raise InputError(f"{span[0]} must rise, through at most {MOST_SETTINGS:,} values", place=Place(option))
    return [low + step for step in range(int(high - low) + 1)]


def _params(given: list[str]) -> dict[str, list[Any]]:
    """A name may be repeated, and bare values go with the name before them."""
    values: dict[str, list[Any]] = {}
    name = ""
    for text in given:
        ((name, listed),) = assignments([f"{name}={text}" if name and "=" not in text else text]).items()
        values.setdefault(name, [])
        for item in _split(listed):
            values[name] += _numbers(item, "--set") if re.fullmatch(NUMBER, item) or _RANGE.fullmatch(item) else [item]
    return values


def _split(text: str) -> list[str]:
    """At the commas that are in no bracket."""
    items, depth = [""], 0
    for character in text:
        depth += (character in "([{") - (character in ")]}")
        if character == "," and depth == 0:
            items.append("")
        else:
            items[-1] += character
    return [item.strip() for item in items if item.strip()]
