"""A document as GitHub-flavoured Markdown, which has no way to set tables side by side."""

import re

from dpsolve.report.document import Block, Cell, Document, Heading, Note, Panels, Table
from dpsolve.report.formats.text import pad, printable, width_of
from dpsolve.report.style import Style

# Signs that are markup anywhere, and those that are markup only at the start of a line.
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$]|^[#=]|^[-+](?=[-\s]|$)|(?<=\d)[.)](?=\s)")


def write(document: Document, style: Style) -> str:
    return "\n\n".join(_block(block, style) for block in document) + "\n"


def _block(block: Block, style: Style) -> str:
    if isinstance(block, Heading):
        return f"### {_text(Cell(block.text), style)}"
    if isinstance(block, Note):
        return _text(Cell(block.text.replace("\n", " "), tone=block.tone), style)
    if isinstance(block, Panels):
        return "\n\n".join(_block(table, style) for table in block.tables())
    parts = [_text(Cell(block.title, tone="strong"), style), _table(block, style), _text(Cell(block.caption), style)]
    return "\n\n".join(filter(None, parts))


def _table(table: Table, style: Style) -> str:
    aligns = table.alignment()
    header = [Cell(name) for name in table.header or [""] * len(aligns)]
    rows = [[_text(cell, style) for cell in row] for row in [header, *table.cells()]]
    widths = [max(3, *map(width_of, column)) for column in zip(*rows, strict=True)]
    ends = {"l": ":-", "c": "::", "r": "-:"}
    rows.insert(1, [("-" * (width - 2)).join(ends[align]) for width, align in zip(widths, aligns, strict=True)])
    return "\n".join(f"| {' | '.join(map(pad, row, widths, aligns, strict=True))} |" for row in rows)


def _text(cell: Cell, style: Style) -> str:
    text = _MARKUP.sub(r"\\\g<0>", printable(cell.text, style).strip())
    return f"**{text}**" if text and cell.tone in ("strong", "bad") else text
