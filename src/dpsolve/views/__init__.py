"""Results as text, Markdown, LaTeX, HTML, JSON and CSV.

A record defined in `model/NAME.py` is shown by `views/NAME.py`, which has up to three functions:

    document(result, style) -> Document                  for text, Markdown, LaTeX and notebooks (see `document`)
    data(result, style) -> Any                           for JSON: dicts, lists, numbers and arrays (see `json`)
    records(result, style) -> Iterable[list[Column]]     for CSV: batches of rows, column by column (see `csv`)
"""

from collections.abc import Iterable
from importlib import import_module
from types import ModuleType

from dpsolve.views.document import Hint
from dpsolve.views.style import Style

FORMATS = ("text", "json", "csv", "markdown", "latex", "html")


def view_of(result: object) -> ModuleType:
    return import_module(type(result).__module__.replace(".model.", ".views."))


def render(result: object, format: str, style: Style) -> Iterable[bytes]:
    """The result in one of FORMATS, piece by piece."""
    view, writer = view_of(result), import_module(f"dpsolve.views.{format}")
    if format == "json":
        return writer.write(view.data(result, style))
    if format == "csv":
        return writer.write(view.records(result, style))
    page = [block for block in view.document(result, style) if format == "text" or not isinstance(block, Hint)]
    return [writer.write(page, style).encode(style.encoding, "backslashreplace")]
