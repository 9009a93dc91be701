"""Results as text, Markdown, LaTeX, HTML, JSON, CSV and figures.

    result ─▶ view (`results/`, `lqr/`) ─▶ document, data or records ─▶ writer (`formats/`) ─▶ bytes

`views.py` says which view and which figure belong to each type of result, and how to add one.
"""

from collections.abc import Iterable

from dpsolve.report.document import Document, Hint
from dpsolve.report.formats import text
from dpsolve.report.fractions import as_shown, shown_params
from dpsolve.report.params import params_data, params_of, with_params
from dpsolve.report.style import Style
from dpsolve.report.views import view_of
lazy from dpsolve.report import page
lazy from dpsolve.report.formats import csv, html, json

FORMATS = ("text", "json", "csv", "markdown", "latex", "html")


def render(result: object, format: str, style: Style) -> Iterable[bytes]:
    """The result in one of FORMATS, piece by piece. Each writer is imported only when it is used."""
    view = view_of(result)
    match format:
        case "json":
            data = view.data(result, style)
            if isinstance(data, dict) and (params := params_of(result)) is not None:
                data.setdefault("params", params_data(params))
            return json.write(data)
        case "csv":
            return csv.write(view.records(result, style))
        case "markdown":
            from dpsolve.report.formats.markdown import write
        case "latex":
            from dpsolve.report.formats.latex import write
        case "html":
            tracks = view.tracks(as_shown(result, style), style) if hasattr(view, "tracks") else []
            return [page.write(_document(result, style), tracks, style).encode()]
        case _:
            write = text.write
    document = _document(result, style, with_hints=format == "text")
    return [write(document, style).encode(style.encoding, "backslashreplace")]


def for_notebook(result: object) -> str:
    """The tables alone, since a notebook is a page already."""
    return html.write(_document(result, Style()), Style())


def _document(result: object, style: Style, with_hints: bool = False) -> Document:
    result = as_shown(result, style)
    params = shown_params(getattr(result, "problem", None), params_of(result))
    document = with_params(view_of(result).document(result, style), params)
    return [block for block in document if with_hints or not isinstance(block, Hint)]
