"""Finds the formulas in a line of a document, such as `V_2(cool) = max(2, 2.75)`, so that LaTeX can set them as such.

It knows only the notation that the reports use. A name that happens to look like it changes its typeface, and no more.
"""

import re
from collections.abc import Iterator

NUMBER = r"(?:inf|\d+(?:\.\d+|/\d+)?(?:e-?\d+)?)"
INDEXED = r"T?[VhP]_(?:\d+|s)"
PRODUCT = r"[A-Zxp]'[A-Z]{1,2}x?|[BHK][Kx]"  # of matrices and vectors

_CALL = rf"(?:{INDEXED}|[VQWh]|max|min)\((?:[^()]|\([^()]*\))++\)"
_ARITHMETIC = rf"(?:[-+×, ]|{NUMBER})"
_BRACKETED = rf"\((?:{_ARITHMETIC}|\({_ARITHMETIC}++\))++\)|\[{_ARITHMETIC}++\]"
_OPERAND = rf"-?(?:{_CALL}|{_BRACKETED}|(?:V_s T|{INDEXED}|{PRODUCT}|{NUMBER}|gamma|[γλA-Za-z])(?![\w']|[.,]\d|-\w))"
_FORMULA = re.compile(rf"(?<![^\s(]){_OPERAND}(?: [-+×=≤≥→] {_OPERAND})*")
_IS_MATHEMATICS = re.compile(rf"[(_'].|[+×=≤≥]|{PRODUCT}")
_TOKEN = re.compile(rf"(?P<symbol>{INDEXED}\b|(?:{PRODUCT}|[A-Za-z])\b(?!'))|(?P<number>{NUMBER}\b)|(?P<word>\w+|.)")


def split(text: str) -> Iterator[tuple[str, bool]]:
    """The pieces of the text in order, each with whether it is a formula."""
    end = 0
    for found in _FORMULA.finditer(text):
        if _IS_MATHEMATICS.search(found[0]):
            yield text[end : found.start()], False
            yield found[0], True
            end = found.end()
    yield text[end:], False


def tokens(formula: str) -> Iterator[tuple[str, str]]:
    """Each is a `symbol`, a `number`, or else a `word`, which may be a single sign."""
    return ((found.lastgroup or "", found[0]) for found in _TOKEN.finditer(formula))
