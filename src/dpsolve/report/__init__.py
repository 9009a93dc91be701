"""Results as text, Markdown, LaTeX, HTML, JSON and CSV.

A record `Name` is shown by `results/name.py`, and a record `LQRName` by `lqr/name.py`, with up to three functions:

    document(result, style) -> Document                  for text, Markdown, LaTeX and notebooks (see `document`)
    data(result, style) -> Any                           for JSON: dicts, lists, numbers and arrays
    records(result, style) -> Iterable[list[Column]]     for CSV: batches of rows, column by column

The writers in `formats/` turn these into bytes. Figures are in `plots/`.
"""

from collections.abc import Iterable
from importlib import import_module
from types import ModuleType

from dpsolve.report.document import Hint
from dpsolve.report.style import Style

FORMATS = ("text", "json", "csv", "markdown", "latex", "html")


def view_of(result: object) -> ModuleType:
    name = type(result).__name__
    return import_module(
        f"{__name__}.{'lqr' if name.startswith('LQR') else 'results'}.{name.removeprefix('LQR').lower()}"
    )


def render(result: object, format: str, style: Style) -> Iterable[bytes]:
    """The result in one of FORMATS, piece by piece."""
    view, writer = view_of(result), import_module(f"{__name__}.formats.{format}")
    if format == "json":
        return writer.write(view.data(result, style))
    if format == "csv":
        return writer.write(view.records(result, style))
    page = [block for block in view.document(result, style) if format == "text" or not isinstance(block, Hint)]
    return [writer.write(page, style).encode(style.encoding, "backslashreplace")]


def for_notebook(result: object) -> str:
    return b"".join(render(result, "html", Style())).decode()
