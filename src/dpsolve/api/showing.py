"""Results as text, data and figures."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from dpsolve import report
from dpsolve.api.checks import require_one_of
from dpsolve.errors import InputError
from dpsolve.report.style import Style
from dpsolve.report.views import view_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def render(result: object, format: str = "text", **style: Any) -> str:
    """Any result as the command would print it: text, json, csv, markdown, latex or html.

    Keywords: `digits`, `sig`, `q`, `trace`, `full`, `ascii`, `width`.
    """
    require_one_of(report.FORMATS, format, "format")
    for name in style:
        require_one_of(Style._fields, name, "keyword")
    if format in ("json", "csv") and not hasattr(view_of(result), "data"):
        raise InputError(
            f"a {type(result).__name__} cannot be written as {format}", "Give a solution or another result."
        )
    return b"".join(report.render(result, format, Style(**style))).decode()


def plot(result: object, path: str | Path | None = None) -> Figure | None:
    """Save the figure of any result as .png, .svg, .pdf or .gif; or with no path, return it as matplotlib's `Figure`.

    That figure is one of pyplot's: a notebook shows it, `pyplot.show()` opens its window, and `pyplot.close` frees it.
    The iterations are drawn if they were kept: `solve(problem, trace=True)`.
    """
    from dpsolve.report import plots

    if path is None:
        return plots.pyplot_figure(result)
    plots.save(result, Path(path))
    return None
