"""A document as lines for a terminal.

The layout is done here because a run on a small problem takes less time than importing rich's console.
"""

from functools import cache
from itertools import zip_longest
from typing import NamedTuple

from dpsolve.report.document import Block, Cell, Document, Heading, Note, Panels, Table, bands, shade_colour, visible
from dpsolve.report.style import Style

GAP = 3  # between panels
FOLDED_ROWS = 24  # a narrow table longer than this continues beside itself
NARROWEST_WRAP = 20
TONES = {"strong": "1", "muted": "2", "good": "1;38;5;34", "bad": "1;38;5;202"}
ASCII = str.maketrans(
    {"↑": "^", "↓": "v", "←": "<", "→": ">", "↖": "(^<)", "↗": "(^>)", "↙": "(v<)", "↘": "(v>)", "•": "o"}
    | {"≤": "<=", "≥": ">=", "≠": "!=", "≈": "~", "±": "+/-", "×": "x", "·": "*", "−": "-", "…": "...", "∞": "inf"}
    | {"γ": "gamma", "λ": "lambda", "π": "pi", "Δ": "d", "Σ": "sum", "✓": "ok", "✗": "X", "─": "-"}
)
_NARROW = dict.fromkeys(ASCII, " ")


class Box(NamedTuple):
    """Lines that are all as wide as the box, not counting colour codes."""

    lines: list[str]
    width: int


def write(document: Document, style: Style) -> str:
    lines: list[str] = []
    for previous, block in zip([None, *document], document, strict=False):
        if previous and not _continues(previous, block):
            lines.append("")
        if isinstance(block, Heading | Note):
            tone = block.tone if isinstance(block, Note) else "strong"
            lines += [paint(line, tone, style) for line in wrap(block.text, style)]
        else:
            boxes = (
                _folded(_wrapped(block, style), style)
                if isinstance(block, Table)
                else _aligned(_boxes(block, style), style)
            )
            lines += _flow(boxes, style.width).lines
    return "".join(line.rstrip(" ") + "\n" for line in lines)


def _continues(previous: Block, block: Block) -> bool:
    """Notes run on without a blank line, except that a muted one is a footnote to what stands above it."""
    if not isinstance(block, Note):
        return False
    return (
        block.tone == "muted"
        or isinstance(previous, Heading)
        or (isinstance(previous, Note) and previous.tone != "muted")
    )


def printable(text: str, style: Style) -> str:
    text = visible(text)
    if text.isascii():
        return text
    if style.ascii:
        return text.translate(ASCII).encode("ascii", "backslashreplace").decode()
    return text.encode(style.encoding, "backslashreplace").decode(style.encoding)


def width_of(text: str) -> int:
    if text.isascii() or text.translate(_NARROW).isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def paint(text: str, tone: str, style: Style, shade: float | None = None) -> str:
    if not style.colour or not text or (shade is None and not tone):
        return text
    # Black on a light shade reads the same whatever the terminal's own colours are.
    codes = TONES[tone] if shade is None else _shade_code(shade_colour(shade)) + (";1;4" if tone else "")
    return f"\x1b[{codes}m{text}\x1b[0m"


def wrap(text: str, style: Style) -> list[str]:
    """Broken at spaces only, so that no number is split. Lines keep the paragraph's indent."""
    indent = " " * (len(text) - len(text.lstrip(" ")))
    lines: list[str] = []
    for word in printable(text.replace("\n", " "), style).strip().split(" "):
        if lines and width_of(joined := f"{lines[-1]} {word}") <= style.width:
            lines[-1] = joined
        elif word:
            lines.append(indent + word)
    return lines or [""]


@cache
def _shade_code(colour: str) -> str:
    red, green, blue = (max(0, (part - 55) // 40) for part in bytes.fromhex(colour))
    return f"38;5;16;48;5;{255 if red == green == blue else 16 + 36 * red + 6 * green + blue}"


def pad(text: str, width: int, align: str = "l") -> str:
    spare = width - width_of(text)
    before = {"l": 0, "c": spare // 2, "r": spare}[align]
    return " " * before + text + " " * (spare - before)


def _boxes(item: Table | Panels, style: Style) -> list[Box]:
    """One box if the item fits the page, or else its parts."""
    if isinstance(item, Table):
        return _bands(item, style)
    boxes = [box for inner in item.items for box in _boxes(inner, style)]
    fits = sum(box.width + GAP for box in boxes) - GAP <= style.width
    return [_flow(boxes, style.width)] if fits else boxes


def _bands(table: Table, style: Style) -> list[Box]:
    header = [[Cell(name, tone="muted") for name in table.header]] if table.header else []
    rows = [[cell._replace(text=printable(cell.text, style)) for cell in row] for row in header + table.cells()]
    widths = [max(width_of(cell.text) for cell in column) for column in zip(*rows, strict=True)]
    widths[table.labels :] = [max(width, table.cell_width) for width in widths[table.labels :]]
    aligns, margins = table.alignment(), _margins(table, rows, sum(widths), style.width)
    widths_with_gaps = [width + before + after for width, (before, after) in zip(widths, margins, strict=True)]

    def drawn(cell: Cell, c: int) -> str:
        before, after = margins[c]
        return paint(" " * before + pad(cell.text, widths[c], aligns[c]), cell.tone, style, cell.shade) + " " * after

    groups = bands(widths_with_gaps, table.labels, style.width)
    boxes = []
    for number, columns in enumerate(groups, 1):
        body = Box(
            ["".join(drawn(row[c], c) for c in columns) for row in rows], sum(widths_with_gaps[c] for c in columns)
        )
        part = f" (part {number} of {len(groups)})" if table.title and len(groups) > 1 else ""
        boxes.append(_titled(body, table.title + part, table.caption if number == len(groups) else "", style))
    return boxes


def _margins(table: Table, rows: list[list[Cell]], filled: int, room: int) -> list[tuple[int, int]]:
    """The spaces before and after each column. A cell owns those before it, so that shades touch.

    In a grid of values one space is enough, but the names of the rows stand further off.
    """
    shaded = [any(cell.shade is not None for cell in column) for column in zip(*rows, strict=True)]
    before = [int(shade) if c == 0 else 1 if shade and table.cell_width else 2 for c, shade in enumerate(shaded)]
    after = [int(c == table.labels and gap == 1) for c, gap in enumerate([*before[1:], 0], 1)]
    is_crowded = table.cell_width and filled + sum(before) + sum(after) > room
    if is_crowded and not any(" " in cell.text for row in rows for cell in row):
        return [(min(gap, 1), 0) for gap in before]
    return list(zip(before, after, strict=True))


def _titled(body: Box, title: str, caption: str, style: Style) -> Box:
    above, below = (wrap(text, style) if text else [] for text in (title, caption))
    width = max([body.width, *map(width_of, above + below)])
    lines = [paint(pad(line, width), "strong", style) for line in above]
    lines += [line + " " * (width - body.width) for line in body.lines]
    return Box(lines + [paint(pad(line, width), "muted", style) for line in below], width)


def _wrapped(table: Table, style: Style) -> Table:
    """A last column of words continues on further lines, if that lets the table fit."""
    if not table.rows or not table.alignment().endswith("l"):
        return table
    rest = table._replace(rows=[row[:-1] for row in table.rows], header=table.header[:-1], title="", caption="")
    room = style.width - sum(box.width + 2 for box in _bands(rest, style))
    if room < NARROWEST_WRAP:
        return table
    rows: list[list[Cell | str]] = []
    for *cells, last in table.cells():
        for number, line in enumerate(wrap(last.text, style._replace(width=room))):
            rows.append([*(Cell("") if number else cell for cell in cells), last._replace(text=line)])
    return table._replace(rows=rows)


def _folded(table: Table, style: Style) -> list[Box]:
    boxes = _bands(table._replace(title="", caption=""), style)
    folds = min((style.width + GAP) // (boxes[0].width + GAP), -(-len(table.rows) // FOLDED_ROWS))
    if len(boxes) > 1 or folds < 2 or not table.header:
        return _bands(table, style)
    (header, *rows), width = boxes[0]
    height = -(-len(rows) // folds)
    parts = [Box([header, *rows[top : top + height]], width) for top in range(0, len(rows), height)]
    return [_titled(_flow(parts, style.width), table.title, table.caption, style)]


def _aligned(boxes: list[Box], style: Style) -> list[Box]:
    """The boxes widened to one width, so that they stand in columns, unless that takes more lines."""
    width = max((box.width for box in boxes), default=0)
    wide = [Box([line + " " * (width - box.width) for line in box.lines], width) for box in boxes]
    heights = [len(_flow(choice, style.width).lines) for choice in (wide, boxes)]
    return wide if heights[0] == heights[1] > max((len(box.lines) for box in boxes), default=0) else boxes


def _flow(boxes: list[Box], room: int) -> Box:
    """Boxes set side by side like words in a paragraph."""
    shelves: list[list[Box]] = []
    for box in boxes:
        if not shelves or sum(other.width + GAP for other in shelves[-1]) + box.width > room:
            shelves.append([])
        shelves[-1].append(box)
    lines = []
    for shelf in shelves:
        lines.append("")
        for parts in zip_longest(*(box.lines for box in shelf)):
            lines.append((" " * GAP).join(part or " " * box.width for part, box in zip(parts, shelf, strict=True)))
    return Box(lines[1:], max((sum(box.width + GAP for box in shelf) - GAP for shelf in shelves), default=0))
