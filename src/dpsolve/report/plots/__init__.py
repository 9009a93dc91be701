"""Results as figures. A record from a module NAME is drawn by `figure(result)` in the module NAME here.

A module that also has `frames(result)` yields the figures of a GIF. Only those modules import matplotlib.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from dpsolve.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUFFIXES = (".png", ".svg", ".pdf", ".gif")
FRAME_MS, LAST_FRAME_MS = 400, 2000


def check(path: Path | None) -> None:
    """Refuses a figure that cannot be made, so that no work is done for it first."""
    if path is not None and path.suffix.lower() not in SUFFIXES:
        raise InputError(f"cannot tell what kind of figure '{path.name}' is", f"End it in {', '.join(SUFFIXES)}.")
    if find_spec("matplotlib") is None:
        raise InputError("figures need matplotlib, which is not installed", "Install it with: pip install matplotlib")


def figure(result: object) -> "Figure":
    with _drawing(result) as module:
        return module.figure(result)


def save(result: object, path: Path) -> None:
    check(path)
    with _drawing(result) as module:
        if path.suffix.lower() != ".gif":
            module.figure(result).savefig(path)
            return
        from dpsolve.report.plots.canvas import picture

        frames = module.frames(result) if hasattr(module, "frames") else ()
        first, *rest = list(map(picture, frames)) or [picture(module.figure(result))]
        durations = [FRAME_MS] * len(rest) + [LAST_FRAME_MS]
        first.save(path, save_all=True, append_images=rest, duration=durations if rest else LAST_FRAME_MS, loop=0)


@contextmanager
def _drawing(result: object) -> Iterator[ModuleType]:
    check(None)
    record = type(result).__name__
    name = f"{__name__}.{'lqr' if record == 'LQRSolution' else record.removeprefix('LQR').lower()}"
    if not type(result).__module__.startswith("dpsolve.") or find_spec(name) is None or hasattr(result, "criterion"):
        raise InputError(f"there is no figure of a {type(result).__name__}", "Solve it, and plot the solution.")
    from matplotlib import rc_context

    from dpsolve.report.plots.canvas import STYLE

    with rc_context(STYLE):
        yield import_module(name)
