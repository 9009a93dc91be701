"""Takes away what programs and typesetters put around a table, and leaves rows on lines with tabs between cells.

No style is recognised as such. Whatever the text is, rules and commands go, bars part cells, and brackets part rows.
"""

import html
import re

from dpsolve.errors import Place
from dpsolve.io.located import Source

LONGEST_MARKUP = 500_000  # characters; only a plain table is longer

NUMPY_SCALAR = r"\bnp\.(?:float|int|str_)\d*\(([^()]{0,100})\)"
_BARS = "│┃║┆┊¦"
_REPLACEMENTS = [
    # What stands for a number or an action, and is kept.
    (NUMPY_SCALAR, r"\1"),
    (r"\\infty\b", "inf"),
    (r"\\([a-zA-Z]{2,5}arrow|bullet|circ)\b", r"\1"),
    (r"\\[dt]?frac\{(\d+)\}\{(\d+)\}", r"\1/\2"),
    (r"\{?(?:\\times|\\cdot|×)\}? ?10\^\{?([-+]?\d+)\}?", r"e\1"),
    (r"\{([,\[\]|])\}", r"\1"),
    # Commands, tags and types, and R's counts of rows and columns.
    (r"\\begin\{\w+\*?\}(?:\[\w+\])?(?:\{(?:[^{}\n]|\{[^{}\n]*\}){0,500}+\})?|\\end\{\w+\*?\}", ""),
    (r"\\(?:cline|cmidrule|multicolumn|\w*color|label|[hv]space|setlength)\b(?:\{[^{}\n]{0,40}\})", ""),
    (r"(?s)<(style|script)\b.{0,100000}?</\1>|(?m:^%.*)", ""),
    (r"(?i)\s*</t[dh]>\s*<t[dh]\b[^<>]*>|(?<![\\&])&(?![#\w]+;)", "\t"),
    (r"(?i)\\\\(?:\[\w+\])?|</(?:tr|h\d|p|caption)>", "\n"),
    (r"</?[a-z]\w*(?: [^<>]*)?>|\\[a-zA-Z]+\b|\\[,;!]|\*\*|(?m:^#+ (?=\w\w))", ""),
    (r",? ?\b(?:dtype|shape|device)=(?:\([\d, ]*\)|[\w.'<:]+)", ""),
    (r"\b[\w.]{0,20}(?:array|tensor|matrix)(?=\()", ""),
    (r"\[\d+,\]|\[,\d+\]|(?m:^ *\[\d+\](?= +[-\d\"]))", ""),
    # Rules, and the bars of boxes.
    (rf"(?m)^(?=.*(?:[-=_]{{3}}|-:|[\u2500-\u257f]{{2}}))[-+=_:| \t{_BARS}\u2500-\u257f]*$", ""),
    (r"(?m)^\|(?:-\|)+$", ""),
    (f"[{_BARS}]", "\t"),
]
_INNER_BRACKETS = re.compile(r"\[[^\[\]]*\]")
# MATLAB's common factor, and the numbers that it multiplies.
_SCALE = re.compile(r"(?m)^ *1\.0+e([-+]\d+) +\*[ \n]*((?:[-\d. ]|NaN|Inf|\n|Columns? \d+(?: through \d+)?)*)")


class _Rewritten(Source):
    """A text whose lines are no longer those of its file."""

    def place(self, line: int, column: int = 0, width: int = 1) -> Place:
        return Place(self.name)


def without_markup(source: Source) -> Source:
    text = _SCALE.sub(lambda scaled: re.sub(r"\d\.\d+", rf"\g<0>e{scaled[1]}", scaled[2]), source.text)
    for pattern, replacement in _REPLACEMENTS:
        text = re.sub(pattern, replacement, text)
    text = re.sub(r"(?m)^ *\|.*", lambda row: re.sub(r"(?<!\\)\|", "\t", row[0]), text)
    is_nested = re.search(r"\[\s*\[", text) is not None
    text = _INNER_BRACKETS.sub(lambda inner: _rows(inner[0], is_nested), text)
    text = re.sub(r"[\])}][\s,]*[\[({]", "\n", text) if is_nested or re.search(r"[({]\s*[({]", text) else text
    text = re.sub(r"(?m)(?<=[\])}]);? *,? *$", "", text)
    text = re.sub(r"\\(.)|[$\"'{}]", lambda sign: sign[1] or "", text)
    return _Rewritten(source.name, html.unescape(re.sub(r"[\[\]()]", " ", text)), source.private)


def _rows(brackets: str, is_nested: bool) -> str:
    """Within brackets a semicolon ends a row, and in an inner list the end of a line does not."""
    return brackets.replace("\n", " ") if is_nested else brackets.replace(";", "\n")
