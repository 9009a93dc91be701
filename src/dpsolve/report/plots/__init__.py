"""Results as matplotlib figures. This module itself imports matplotlib only once a figure is drawn."""

from importlib.util import find_spec
from pathlib import Path

lazy from matplotlib.figure import Figure

from dpsolve.errors import InputError
from dpsolve.report.params import params_of, params_text
from dpsolve.report.style import Style
from dpsolve.report.views import figures_of
lazy from dpsolve.report.plots.canvas import STYLE, footnote, picture

SUFFIXES = (".png", ".svg", ".pdf", ".gif")
FRAME_MS, LAST_FRAME_MS = 800, 3000


def check(path: Path | None = None) -> None:
    """Refuse a figure that cannot be made, before any work is done for it."""
    if path is not None and path.suffix.lower() not in SUFFIXES:
        raise InputError(f"cannot tell what kind of figure '{path.name}' is", f"End it in {', '.join(SUFFIXES)}.")
    if find_spec("matplotlib") is None:
        raise InputError("figures need matplotlib, which is not installed", "Install it with: pip install matplotlib")


def pyplot_figure(result: object, style: Style) -> Figure:
    """The result's figure, managed by pyplot, so that the user's backend shows it in a notebook or a window."""
    check()
    from matplotlib import pyplot, rc_context

    with rc_context(STYLE):
        figure = _still(result, style)
    # The first pyplot figure loads the backend. A notebook's backend then sets rcParams, which rc_context would undo.
    return pyplot.figure(FigureClass=lambda **defaults: figure)  # type: ignore[arg-type]


def save(result: object, path: Path, style: Style) -> None:
    """Write the result's figure to a file. This needs neither pyplot nor a backend, and leaves both alone."""
    check(path)
    from matplotlib import rc_context

    with rc_context(STYLE):
        if path.suffix.lower() != ".gif":
            _still(result, style).savefig(path)
            return
        first, *rest = map(picture, _frames(result, style))
    durations = [FRAME_MS] * len(rest) + [LAST_FRAME_MS]
    first.save(path, save_all=True, append_images=rest, duration=durations if rest else LAST_FRAME_MS, loop=0)


def _still(result: object, style: Style) -> Figure:
    figure = figures_of(result, style).still(result)
    _add_to_key([figure], _params(result))
    return figure


def _frames(result: object, style: Style) -> list[Figure]:
    """They all get the same key, so that their panels stay in place."""
    frames = list(figures_of(result, style).frames(result))
    _add_to_key(frames, *(frame.get_supxlabel() for frame in frames), _params(result), anew=True)
    return frames or [_still(result, style)]


def _add_to_key(figures: list[Figure], *texts: str, anew: bool = False) -> None:
    for figure in figures:
        if anew:
            figure.supxlabel("")
        if any(texts):
            footnote(figure, "\n".join(texts))


def _params(result: object) -> str:
    return ";  ".join(params_text({name: value}) for name, value in (params_of(result) or {}).items())
