"""Results as text, data and figures."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
lazy from matplotlib.figure import Figure

from dpsolve import report
from dpsolve.api.checks import require_one_of
from dpsolve.errors import InputError
from dpsolve.model.options import Keep
from dpsolve.report.style import Style, shown_iterations
from dpsolve.report.views import view_of
lazy from dpsolve.report import plots


def render(result: object, format: str = "text", **style: Any) -> str:
    """Any result as the command would print it: text, json, csv, markdown, latex or html.

    Keywords: `digits`, `sig`, `q`, `trace`, `show`, `full`, `axes`, `at`, `ascii`, `width`.
    """
    require_one_of(report.FORMATS, format, "format")
    if format in ("json", "csv") and not hasattr(view_of(result), "data"):
        raise InputError(
            f"a {type(result).__name__} cannot be written as {format}", "Give a solution or another result."
        )
    return b"".join(report.render(result, format, _style(style))).decode()


def plot(result: object, path: str | Path | None = None, **style: Any) -> Figure | None:
    """Save the figure of any result as .png, .svg, .pdf or .gif; or with no path, return it as matplotlib's `Figure`.

    That figure is one of pyplot's: a notebook shows it, `pyplot.show()` opens its window, and `pyplot.close` frees it.
    The iterations are drawn if they were kept: `solve(problem, trace=True)`.
    Keywords: `show`, `q`, `axes`, `at`.
    """
    if path is None:
        return plots.pyplot_figure(result, _style(style))
    plots.save(result, Path(path), _style(style))
    return None


def _style(keywords: dict[str, Any]) -> Style:
    """`show` is the text of --show, or a list of iterations."""
    for name in keywords:
        require_one_of(Style._fields, name, "keyword")
    show = keywords.get("show")
    if show is not None and not isinstance(show, Keep):
        show = shown_iterations(show if isinstance(show, str) else ",".join(map(str, np.ravel(show))))
    if not isinstance(keywords.get("at") or {}, Mapping):
        raise InputError("at must map state variables to their values", "For example: at={'c': 3}")
    return Style(**keywords)._replace(show=show)
