"""A document as a fragment of HTML with inline styles, which reads on light and dark pages alike."""

from html import escape

from dpsolve.report.document import (
    Block,
    Cell,
    Document,
    Heading,
    Note,
    Panels,
    Table,
    shade_colour,
    split_columns,
    visible,
)
from dpsolve.report.style import Style

TONES = {
    "": "",
    "strong": "font-weight:bold;",
    "muted": "opacity:.7;",
    "good": "font-weight:bold;color:#2a9d55;",
    "bad": "font-weight:bold;color:#e0442e;",
}
ROOM = 125  # characters
ALIGNS = {"l": "left", "c": "center", "r": "right"}


def write(document: Document, style: Style) -> str:
    # The classes tell a notebook not to read a name between two dollar signs as mathematics.
    page = "\n".join(['<div class="tex2jax_ignore mathjax_ignore">', *map(_block, document), "</div>\n"])
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _block(block: Block) -> str:
    if isinstance(block, Heading):
        return f"<h4>{_text(block.text)}</h4>"
    if isinstance(block, Note):
        paragraph = _text(block.text.replace("\n", " "))
        return f'<p style="{TONES[block.tone]}margin:.4em 0;white-space:pre-wrap">{paragraph}</p>'
    if isinstance(block, Panels):
        items = "\n".join(map(_block, block.items))
        return f'<div style="display:flex;flex-wrap:wrap;gap:0 2em;max-width:100%">\n{items}\n</div>'
    first, *rest = _bands(block)
    return _block(Panels([first, *rest])) if rest else _table(first)


def _bands(table: Table) -> list[Table]:
    """The table in parts that a printer can fit across a page."""
    rows, aligns = table.cells(), table.alignment()
    texts = [*([table.header] if table.header else []), *([cell.text for cell in row] for row in rows)]
    widths = [2 + max(map(len, column)) for column in zip(*texts, strict=True)]
    if sum(widths) <= ROOM or len(groups := split_columns(widths, table.labels, ROOM)) < 2:
        return [table]
    return [
        table._replace(
            rows=[[row[c] for c in group] for row in rows],
            header=[table.header[c] for c in group] if table.header else (),
            align="".join(aligns[c] for c in group),
        )
        for group in groups
    ]


def _table(table: Table) -> str:
    aligns = table.alignment()
    rows = [("th", [Cell(name, tone="muted") for name in table.header])] if table.header else []
    rows += [("td", row) for row in table.cells()]
    lines = ['<div style="overflow-x:auto;margin:.5em 0">']
    if table.title:
        lines.append(f"<b>{_text(table.title)}</b>")
    lines.append('<table style="border-collapse:collapse;margin:0;font-variant-numeric:tabular-nums">')
    for tag, row in rows:
        lines.append(f"<tr>{''.join(_cell(tag, cell, align) for cell, align in zip(row, aligns, strict=True))}</tr>")
    lines.append("</table>")
    if table.caption:
        lines.append(f'<small style="{TONES["muted"]}">{_text(table.caption)}</small>')
    return "\n".join([*lines, "</div>"])


def _cell(tag: str, cell: Cell, align: str) -> str:
    shade = "" if cell.shade is None else f"color:#000;background:#{shade_colour(cell.shade)};"
    css = f"{TONES[cell.tone]}{shade}padding:.15em .5em;white-space:nowrap;text-align:{ALIGNS[align]}"
    return f'<{tag} style="{css}">{_text(cell.text)}</{tag}>'


def _text(text: str) -> str:
    return escape(visible(text))
