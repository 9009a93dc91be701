"""A document as lines of text.

On a terminal with colour, rich draws the tables (`terminal.py`). This module does what rich measurably cannot:

- Keep numbers whole. rich fits a wide table to the page by cutting its cells, so that -12345.678 becomes -1234… Here
  such a table is split into bands of columns, and the bands and small tables are set side by side where they fit.
- Start at once. Scripts read plain text from a pipe, hundreds of times over. Importing rich's console and table takes
  about 15 ms and each cell 0.04 ms more, which makes `dpsolve run grid4x4` a sixth slower. Plain text is padded here.
- Draw very large pages. A million cells would take rich 40 s, so above RICH_CELLS it only colours them.

Both ways give the same characters, apart from the colour codes.
"""

from collections.abc import Callable
from itertools import zip_longest
from typing import NamedTuple

lazy from rich.cells import cell_len

from dpsolve.report.document import (
    Band,
    Block,
    Cell,
    ColumnShape,
    Document,
    Heading,
    Note,
    Panels,
    Table,
    Tone,
    Verdict,
    split_columns,
    visible,
)
from dpsolve.report.style import Style
lazy from dpsolve.report.formats import terminal

RICH_CELLS = 4000  # on one page; rich draws so many in about 0.15 s
GAP = 3  # between tables that stand side by side
FOLDED_ROWS = 24  # a narrow table longer than this continues beside itself
NARROWEST_WRAP = 20
ASCII = str.maketrans(
    {"↑": "^", "↓": "v", "←": "<", "→": ">", "↖": "(^<)", "↗": "(^>)", "↙": "(v<)", "↘": "(v>)", "•": "o"}
    | {"≤": "<=", "≥": ">=", "≠": "!=", "≈": "~", "±": "+/-", "×": "x", "·": "*", "−": "-", "…": "...", "∞": "inf"}
    | {"γ": "gamma", "λ": "lambda", "π": "pi", "Δ": "d", "Σ": "sum", "✓": "ok", "✗": "X", "─": "-"}
)
_ONE_CELL_WIDE = dict.fromkeys(ASCII, " ")


class Box(NamedTuple):
    """Lines that are all as wide as the box, not counting colour codes."""

    lines: list[str]
    width: int


def write(document: Document, style: Style) -> str:
    layout = _Layout(style, _painter(document, style))
    lines: list[str] = []
    for previous, block in zip([None, *document], document, strict=False):
        if previous and not _continues(previous, block):
            lines.append("")
        lines += layout.lines(block)
    return "".join(line.rstrip(" ") + "\n" for line in lines)


def printable(text: str, style: Style) -> str:
    """The text with control characters, and characters that the stream cannot encode, spelt out."""
    text = visible(text)
    if text.isascii():
        return text
    if style.ascii:
        return text.translate(ASCII).encode("ascii", "backslashreplace").decode()
    return text.encode(style.encoding, "backslashreplace").decode(style.encoding)


def width_of(text: str) -> int:
    """In character cells, of which a Chinese letter takes two."""
    if text.isascii() or text.translate(_ONE_CELL_WIDE).isascii():
        return len(text)
    return cell_len(text)


def pad(text: str, width: int, align: str = "l") -> str:
    spare = width - width_of(text)
    if align == "c":
        return " " * (spare // 2) + text + " " * (spare - spare // 2)
    return " " * spare + text if align == "r" else text + " " * spare


def paint(text: str, tone: Tone, style: Style) -> str:
    if not style.colour:
        return text
    return terminal.paint(text, tone)


def wrap(text: str, style: Style) -> list[str]:
    """The lines of a paragraph, each with its indent. They break at spaces only, so that no number is split."""
    indent = " " * (len(text) - len(text.lstrip(" ")))
    lines: list[str] = []
    for word in printable(text.replace("\n", " "), style).strip().split(" "):
        if lines and width_of(lines[-1]) + 1 + width_of(word) <= style.width:
            lines[-1] += f" {word}"
        elif word:
            lines.append(indent + word)
    return lines or [""]


def _continues(previous: Block, block: Block) -> bool:
    """Notes run on without a blank line, except that a muted one is a footnote to what stands above it."""
    if not isinstance(block, Note):
        return False
    follows_text = isinstance(previous, Heading) or (isinstance(previous, Note) and previous.tone != "muted")
    return follows_text or block.tone == "muted"


def _painter(document: Document, style: Style) -> Callable[[Band], list[str]]:
    """The function that draws the tables of this page."""
    if not style.colour:
        return lambda band: _padded(band, lambda text, tone, shade: text)
    tables = Panels([block for block in document if isinstance(block, Table | Panels)]).tables()
    if sum(len(row) for table in tables for row in table.rows) <= RICH_CELLS:
        return terminal.draw
    return lambda band: _padded(band, terminal.paint)


def _padded(band: Band, colour: Callable[[str, Tone, float | None], str]) -> list[str]:
    def drawn(cell: Cell, column: ColumnShape) -> str:
        text = " " * column.before + pad(cell.text, column.width, column.align) + " " * column.after
        return colour(text, cell.tone, cell.shade)

    return ["".join(map(drawn, row, band.columns, strict=True)) for row in band.rows]


class _Layout:
    """Fits the blocks of a document to the width of the page."""

    def __init__(self, style: Style, draw: Callable[[Band], list[str]]) -> None:
        self.style, self.draw = style, draw

    def lines(self, block: Block) -> list[str]:
        width = self.style.width
        if isinstance(block, Table):
            return _flow(self._folded(self._wrapped(block)), width).lines
        if isinstance(block, Panels):
            return _flow(_equally_wide(self._boxes(block), width), width).lines
        tone: Tone = block.tone if isinstance(block, Note) else "strong"
        style = self.style._replace(width=width * 3 // 2) if isinstance(block, Verdict) and width >= 80 else self.style
        return [paint(line, tone, style) for line in wrap(block.text, style)]

    def _boxes(self, item: Table | Panels) -> list[Box]:
        """One box if the item fits the page, or else a box for each of its parts."""
        if isinstance(item, Table):
            return self._titled_bands(item, _bands(item, self.style))
        boxes = [box for inner in item.items for box in self._boxes(inner)]
        return [_flow(boxes, self.style.width)] if _joint_width(boxes) <= self.style.width else boxes

    def _titled_bands(self, table: Table, bands: list[Band]) -> list[Box]:
        boxes = []
        for number, band in enumerate(bands, 1):
            part = f" (part {number} of {len(bands)})" if table.title and len(bands) > 1 else ""
            caption = table.caption if number == len(bands) else ""
            boxes.append(self._titled(Box(self.draw(band), band.width), table.title + part, caption))
        return boxes

    def _titled(self, body: Box, title: str, caption: str) -> Box:
        above, below = (wrap(text, self.style) if text else [] for text in (title, caption))
        width = max([body.width, *map(width_of, above + below)])
        lines = [paint(pad(line, width), "strong", self.style) for line in above]
        lines += _widened(body, width).lines
        lines += [paint(pad(line, width), "muted", self.style) for line in below]
        return Box(lines, width)

    def _wrapped(self, table: Table) -> Table:
        """A last column of words continues on further lines, if that lets the table fit."""
        if not table.rows or not table.alignment().endswith("l"):
            return table
        rest = table._replace(rows=[row[:-1] for row in table.rows], header=table.header[:-1])
        room = self.style.width - sum(band.width + 2 for band in _bands(rest, self.style))
        if room < NARROWEST_WRAP:
            return table
        rows: list[list[Cell | str]] = []
        for *cells, last in table.cells():
            first, *further = wrap(last.text, self.style._replace(width=room))
            rows.append([*cells, last._replace(text=first)])
            rows += [[*[""] * len(cells), last._replace(text=line)] for line in further]
        return table._replace(rows=rows)

    def _folded(self, table: Table) -> list[Box]:
        """A long, narrow table is cut into parts that stand side by side, each under the header."""
        bands = _bands(table, self.style)
        width = bands[0].width
        folds = min((self.style.width + GAP) // (width + GAP), -(-len(table.rows) // FOLDED_ROWS))
        if len(bands) > 1 or folds < 2 or not table.header:
            return self._titled_bands(table, bands)
        header, *rows = self.draw(bands[0])
        height = -(-len(rows) // folds)
        parts = [Box([header, *rows[top : top + height]], width) for top in range(0, len(rows), height)]
        return [self._titled(_flow(parts, self.style.width), table.title, table.caption)]


def _bands(table: Table, style: Style) -> list[Band]:
    """The table, with its header as the first row, in as many bands of columns as the page needs."""
    header = [[Cell(name, tone="muted") for name in table.header]] if table.header else []
    rows = [[Cell(printable(text, style), shade, tone) for text, shade, tone in row] for row in header + table.cells()]
    shapes = _column_shapes(table, rows, style.width)
    groups = split_columns([shape.full_width for shape in shapes], table.labels, style.width)
    return [Band([[row[c] for c in group] for row in rows], [shapes[c] for c in group]) for group in groups]


def _column_shapes(table: Table, rows: list[list[Cell]], room: int) -> list[ColumnShape]:
    """Columns stand two spaces apart, and those of a shaded grid one. A cell owns the spaces before it, so that
    neighbouring shades touch.
    """
    shapes = []
    for place, (cells, align) in enumerate(zip(zip(*rows, strict=True), table.alignment(), strict=True)):
        width = max(width_of(cell.text) for cell in cells)
        if place >= table.labels:
            width = max(width, table.cell_width)
        is_shaded = any(cell.shade is not None for cell in cells)
        gap = 1 if is_shaded and table.cell_width else 2
        shapes.append(ColumnShape(width, align, before=gap if place else int(is_shaded)))
    if 0 < table.labels < len(shapes) and shapes[table.labels].before == 1:  # keep row labels apart from the values
        shapes[table.labels - 1] = shapes[table.labels - 1]._replace(after=1)
    is_crowded = table.cell_width and sum(shape.full_width for shape in shapes) > room
    if is_crowded and not any(" " in cell.text for row in rows for cell in row):
        return [shape._replace(before=min(shape.before, 1), after=0) for shape in shapes]
    return shapes


def _widened(box: Box, width: int) -> Box:
    return Box([line + " " * (width - box.width) for line in box.lines], width)


def _joint_width(boxes: list[Box]) -> int:
    return sum(box.width + GAP for box in boxes) - GAP


def _equally_wide(boxes: list[Box], room: int) -> list[Box]:
    """The boxes widened to one width, so that they stand in columns, unless that takes more lines."""
    if len({box.width for box in boxes}) < 2:
        return boxes
    width = max(box.width for box in boxes)
    wide = [_widened(box, width) for box in boxes]
    height = len(_flow(boxes, room).lines)
    has_several_rows = height > max(len(box.lines) for box in boxes)
    return wide if has_several_rows and len(_flow(wide, room).lines) == height else boxes


def _flow(boxes: list[Box], room: int) -> Box:
    """The boxes set side by side, like words in a paragraph."""
    rows: list[list[Box]] = []
    for box in boxes:
        if rows and _joint_width([*rows[-1], box]) <= room:
            rows[-1].append(box)
        else:
            rows.append([box])
    lines = []
    for row in rows:
        lines.append("")
        for parts in zip_longest(*(box.lines for box in row)):
            lines.append((" " * GAP).join(part or " " * box.width for part, box in zip(parts, row, strict=True)))
    return Box(lines[1:], max(map(_joint_width, rows), default=0))
