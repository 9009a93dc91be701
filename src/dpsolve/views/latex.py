"""A document as a LaTeX fragment that pdflatex compiles with no package."""

import re
import unicodedata
from functools import cache

from dpsolve.views.document import Block, Cell, Document, Heading, Note, Panels, Table, bands, visible
from dpsolve.views.style import Style

ROOM = 68  # digits across the text of an article at 10pt
PAGE_ROWS = 40  # a tabular cannot break across pages

_MATHS = (
    {"↑": r"\uparrow", "↓": r"\downarrow", "←": r"\leftarrow", "→": r"\rightarrow", "•": r"\bullet"}
    | {"↖": r"\nwarrow", "↗": r"\nearrow", "↙": r"\swarrow", "↘": r"\searrow", "✓": r"\surd", "✗": r"\times"}
    | {"≤": r"\le", "≥": r"\ge", "≠": r"\ne", "≈": r"\approx", "±": r"\pm", "×": r"\times", "·": r"\cdot"}
    | {"∞": r"\infty", "−": "-", "<": "<", ">": ">", "|": "|", "\\": r"\backslash", "{": r"\{", "}": r"\}"}
)
_SIGNS = (
    {sign: f"${maths}$" for sign, maths in _MATHS.items()}
    | {sign: "\\" + sign for sign in "#$%&_"}
    | {sign: "{" + sign + "}" for sign in "[]*-"}  # or they could join a line break or make a dash
    | {"^": r"\^{}", "~": r"\~{}", "`": r"\`{}", '"': "''", "…": r"\dots{}", "–": "--", "—": "---", "’": "'"}
    | {sign: sign for sign in "ßæÆœŒøØłŁı°£€§¿¡‘“”"}
)
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
_GREEK = "αβγδεζηθικμνξπρστυφχψωΓΔΘΞΠΣΦΨΩλΛ"


def write(document: Document, style: Style) -> str:
    return "\n\n".join(map(_block, document)) + "\n"


def escape(text: str) -> str:
    if found := re.fullmatch(r"(-?)(?:inf|([\d.]+)(?:e(-?\d+))?)", text):
        sign, digits, exponent = found.groups()
        power = rf"\times10^{{{exponent}}}" if exponent else ""
        return f"${sign}{digits or _MATHS['∞']}{power}$"
    words = "".join(map(_character, unicodedata.normalize("NFC", visible(text))))
    return re.sub(r"(?<![^\s(]){-}(?=\d)", "$-$", words)


@cache
def _character(sign: str) -> str:
    if sign in _SIGNS or sign.isascii():
        return _SIGNS.get(sign, sign)
    if sign in _GREEK:
        name = unicodedata.name(sign).split()[-1].lower().replace("lamda", "lambda")
        return f"$\\{name.title() if sign.isupper() else name}$"
    parts = unicodedata.normalize("NFD", sign)
    if parts[0].isascii() and parts[0].isalpha() and parts[1:] in _ACCENTS:
        return f"\\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    return f"{{[}}U+{ord(sign):04X}{{]}}"  # pdflatex has no glyph for it, and would stop


def _block(block: Block) -> str:
    if isinstance(block, Heading | Note):
        tone = block.tone if isinstance(block, Note) else "strong"
        return r"\smallskip\noindent " + _text(Cell(block.text.replace("\n", " "), tone=tone))
    tables = block.tables() if isinstance(block, Panels) else [block]
    boxes = "\\hspace{1.5em}%\n".join(box for table in tables for box in _tabulars(table))
    spacing = r"\setlength{\tabcolsep}{3pt}\setlength{\lineskip}{2ex}"
    return "\n".join([r"\begin{flushleft}" + spacing, boxes, r"\end{flushleft}"])


def _tabulars(table: Table) -> list[str]:
    """The table in pieces that each fit a page, with its title above the first and its caption below the last."""
    header, rows, aligns = [Cell(name) for name in table.header], table.cells(), table.alignment()
    widths = [1 + max(len(cell.text) for cell in column) for column in zip(*filter(None, [header, *rows]), strict=True)]
    pieces = []
    for columns in bands(widths, table.labels, ROOM):
        for top in range(0, len(rows), PAGE_ROWS):
            lines = [
                " & ".join(_text(row[c]) for c in columns) + r" \\"
                for row in [header, *rows[top : top + PAGE_ROWS]]
                if row
            ]
            lines.insert(bool(header), r"\hline")
            shape = "".join(aligns[c] + "|" * (c == table.labels - 1) for c in columns)
            pieces.append("\n".join([rf"\begin{{tabular}}{{{shape}}}", *lines, r"\hline", r"\end{tabular}"]))
    boxes = []
    for number, piece in enumerate(pieces, 1):
        caption = rf"\footnotesize {escape(table.caption)}" * (bool(table.caption) and number == len(pieces))
        stack = "\\\\\n".join(filter(None, [_text(Cell(table.title, tone="strong")), piece, caption]))
        boxes.append(f"\\begin{{tabular}}[t]{{@{{}}c@{{}}}}\n{stack}\n\\end{{tabular}}")
    return boxes


def _text(cell: Cell) -> str:
    text = escape(cell.text)
    return rf"\textbf{{\boldmath {text}}}" if text and cell.tone in ("strong", "bad") else text
