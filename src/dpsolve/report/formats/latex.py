"""A document as a LaTeX fragment that pdflatex compiles with no package."""

import re
import unicodedata
from functools import cache

from dpsolve.report.document import Block, Cell, Document, Heading, Note, Panels, Table, split_columns, visible
from dpsolve.report.formats import formulas
from dpsolve.report.style import Style

ROOM, SMALL_ROOM = 70, 85  # digits across the text of an article at 10pt, and in the size of its footnotes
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
_IN_FORMULAS = (
    {sign: f"{maths} " for sign, maths in _MATHS.items()}
    | {sign: sign for sign in "()[]+-= "}
    | {",": r",\allowbreak ", "gamma": r"\gamma ", "γ": r"\gamma ", "λ": r"\lambda ", "max": r"\max", "min": r"\min"}
)
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
_NUMBER = re.compile(r"(?<![^\s(\[±])(-?(?>inf|\d+/\d+(?![\d/])|\d+(?:\.\d+)?(?:e-?\d+)?))(?=i?(?![\w-]))")
_GAP = "\\hspace{1.5em}%\n"
_GREEK = "αβγδεζηθικμνξπρστυφχψωΓΔΘΞΠΣΦΨΩλΛ"


def write(document: Document, style: Style) -> str:
    return "\n\n".join(map(_block, document)) + "\n\n"


def escape(text: str) -> str:
    """Formulas and numbers are set as mathematics, and everything else is kept from being read as LaTeX."""
    pieces = formulas.split(unicodedata.normalize("NFC", visible(text)))
    return "".join(_formula(piece) if is_formula else _prose(piece) for piece, is_formula in pieces)


def _formula(text: str) -> str:
    parts = []
    for kind, token in formulas.tokens(text):
        if kind == "symbol":
            parts.append(re.sub(r"_(\w+)", r"_{\1}", token))
        elif kind == "number":
            parts.append(_number(token).strip("$"))
        elif token in _IN_FORMULAS:
            parts.append(_IN_FORMULAS[token])
        else:  # a name, or a part of one
            parts.append(rf"\mbox{{{_prose(token)}}}")
    return "$" + re.sub(r"(?<=\}) (?=\\mbox)", r"\\ ", "".join(parts)) + "$"


def _prose(text: str) -> str:
    parts = _NUMBER.split(text)
    return "".join(_number(part) if n % 2 else "".join(map(_character, part)) for n, part in enumerate(parts))


def _number(text: str) -> str:
    if "/" in text:  # the strut keeps the rows of a table apart
        return re.sub(r"(-?)(\d+)/(\d+)", r"$\1\\frac{\2}{\3}\\vphantom{\\Big|}$", text)
    return "$" + re.sub(r"e(-?\d+)", r"{\\times}10^{\1}", text).replace("inf", r"\infty") + "$"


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
    if isinstance(block, Heading):
        return rf"\medskip\noindent {_text(Cell(block.text, tone='strong'))}\par\nobreak"
    if isinstance(block, Note):
        return r"\noindent " + _text(Cell(block.text.replace("\n", " "), tone=block.tone))
    # Inner panels share a line unless they cannot.
    groups = [Panels([item]).tables() for item in (block.items if isinstance(block, Panels) else [block])]
    boxes = (rf"\penalty5000{_GAP}".join(box for table in group for box in _tabulars(table)) for group in groups)
    spacing = r"\raggedright\setlength{\tabcolsep}{4pt}\setlength{\lineskip}{2ex}"
    return f"{{{spacing}\n{_GAP.join(boxes)}\\par}}\\medskip"


def _tabulars(table: Table) -> list[str]:
    """The table in pieces that each fit a page, with its title above each and its caption below the last."""
    header = [[Cell(name) for name in table.header]] if table.header else []
    rows, aligns = table.cells(), table.alignment()
    widths = [2 + max(map(_width, column)) for column in zip(*header, *rows, strict=True)]
    is_small = ROOM < sum(widths) <= SMALL_ROOM  # small type reads better than a table in two parts
    size, pieces = r"\footnotesize" if is_small else "", []
    for columns in split_columns(widths, table.labels, SMALL_ROOM if is_small else ROOM):
        shape = "".join(f"{aligns[c]}|" if c == table.labels - 1 else aligns[c] for c in columns)
        for top in range(0, len(rows), PAGE_ROWS):
            page = header + rows[top : top + PAGE_ROWS]
            lines = [" & ".join(_text(row[c]) for c in columns) + r" \\" for row in page]
            lines.insert(len(header), r"\hline")
            pieces.append("\n".join([rf"{size}\begin{{tabular}}{{{shape}}}", *lines, r"\hline", r"\end{tabular}"]))
    boxes = []
    for number, piece in enumerate(pieces, 1):
        caption = rf"\footnotesize {escape(table.caption)}" if table.caption and number == len(pieces) else ""
        stack = "\\\\\n".join(filter(None, [_text(Cell(table.title, tone="strong")), piece, caption]))
        boxes.append(f"\\begin{{tabular}}[t]{{@{{}}c@{{}}}}\n{stack}\n\\end{{tabular}}")
    return boxes


def _width(cell: Cell) -> int:
    """The width in digits. Arrows, code points and powers of ten take more room than their characters."""
    wide = sum(8 if "U+" in _character(sign) else 1 for sign in cell.text if not sign.isascii())
    stacked = sum(1 + min(map(len, parts)) for parts in re.findall(r"(\d+)/(\d+)", cell.text))
    return len(cell.text) - stacked + wide + 2 * len(re.findall(r"\de-?\d", cell.text))


def _text(cell: Cell) -> str:
    text = escape(cell.text.rstrip())
    if cell.text.endswith(" "):  # the space lines it up with a starred cell
        text += r"\hphantom{*}"
    return rf"\textbf{{\boldmath {text}}}" if text and cell.tone in ("strong", "bad") else text
