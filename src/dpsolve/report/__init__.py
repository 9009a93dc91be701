"""Results as text, Markdown, LaTeX, HTML, JSON, CSV and figures.

    result ─▶ view (`results/`, `lqr/`) ─▶ document, data or records ─▶ writer (`formats/`) ─▶ bytes

`views.py` says which view and which figure belong to each type of result, and how to add one.
"""

from collections.abc import Iterable

from dpsolve.report.document import Hint
from dpsolve.report.formats import text
from dpsolve.report.style import Style
from dpsolve.report.views import view_of

FORMATS = ("text", "json", "csv", "markdown", "latex", "html")


def render(result: object, format: str, style: Style) -> Iterable[bytes]:
    """The result in one of FORMATS, piece by piece. Each writer is imported only when it is used."""
    view = view_of(result)
    match format:
        case "json":
            from dpsolve.report.formats import json

            return json.write(view.data(result, style))
        case "csv":
            from dpsolve.report.formats import csv

            return csv.write(view.records(result, style))
        case "markdown":
            from dpsolve.report.formats.markdown import write
        case "latex":
            from dpsolve.report.formats.latex import write
        case "html":
            from dpsolve.report.formats.html import write
        case _:
            write = text.write
    page = [block for block in view.document(result, style) if format == "text" or not isinstance(block, Hint)]
    return [write(page, style).encode(style.encoding, "backslashreplace")]


def for_notebook(result: object) -> str:
    return b"".join(render(result, "html", Style())).decode()
