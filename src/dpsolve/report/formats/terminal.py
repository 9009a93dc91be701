"""Tables and colours for a terminal, drawn by rich. `text.py` decides where each table stands on the page."""

from functools import cache

from rich.align import Align, AlignMethod
from rich.color import ColorSystem
from rich.console import Console
from rich.style import Style
from rich.table import Column, Table
from rich.text import Text

from dpsolve.report.document import Band, Cell, ColumnShape, Tone, shade_colour

TONES = {"": "none", "strong": "bold", "muted": "dim", "good": "bold color(34)", "bad": "bold color(202)"}
ALIGNS: dict[str, AlignMethod] = {"l": "left", "c": "center", "r": "right"}


def draw(band: Band) -> list[str]:
    """The band as a rich table, line by line, with colour codes."""
    table = Table.grid(*(Column(width=column.full_width, no_wrap=True) for column in band.columns))
    for row in band.rows:
        table.add_row(*map(_cell, row, band.columns, strict=True))
    console = _console()
    lines = console.render_lines(table, console.options.update_width(band.width))
    return ["".join(_coloured(segment.text, segment.style) for segment in line) for line in lines]


def paint(text: str, tone: Tone, shade: float | None = None) -> str:
    """The text with colour codes around it."""
    return _coloured(text, _style(tone, shade))


def _cell(cell: Cell, column: ColumnShape) -> Text | Align:
    text = " " * column.before + cell.text + " " * column.after
    style, align = _style(cell.tone, cell.shade), ALIGNS[column.align]
    if text.endswith(" "):  # justifying a `Text` drops that space, which lines 2.5 up with 3.5*; `Align` is slower
        return Align(Text(text), align, style=style)
    return Text(text, style, justify=align)


def _coloured(text: str, style: Style | None) -> str:
    return style.render(text, color_system=ColorSystem.EIGHT_BIT) if style else text


def _style(tone: Tone, shade: float | None) -> Style:
    if shade is None:
        return Style.parse(TONES[tone])
    # Black on a light shade reads the same whatever the terminal's own colours are.
    shaded = f"color(16) on #{shade_colour(shade)}"
    return Style.parse(f"bold underline {shaded}" if tone else shaded)


@cache
def _console() -> Console:
    return Console(force_jupyter=False, legacy_windows=False)
