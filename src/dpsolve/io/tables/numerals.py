"""Numbers as spreadsheets and people write them: 1,5 or 1.5, 1 234,5, −3, (3), 25% and 1/3."""

import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from dpsolve import arithmetic
from dpsolve.errors import InputError
from dpsolve.io.located import WITHOUT_THOUSANDS, Text

_TYPOGRAPHIC = str.maketrans({"−": "-", "–": "-", "—": "-", "‐": "-", "⁄": "/", "∞": "inf", "’": "'"})
_GROUPED = {  # by decimal mark
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([, ']\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([. ']\d{3})+(,\d*)?"),
}


def parse_numbers(cells: Sequence[str], separator: str = ",") -> NDArray[np.float64]:
    """The numbers in the cells of one file, with NaN for any other cell.

    A file has one decimal mark, so the cells that show it settle what 1,234 and 1.234 are. Where none does, a point
    is decimal, and so is a comma between semicolons. Any other such cell is NaN.
    """
    joined = "".join(cells)
    if "_" not in joined and not arithmetic.is_exact():  # float() would skip the one, and round
        with suppress(ValueError):
            only_commas = separator == ";" and "." not in joined
            return np.array([cell.replace(",", ".") for cell in cells] if only_commas else cells, float)
    codes = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    point, comma = (np.fromiter((_read(cell, mark) for cell in codes), float) for mark in ".,")
    only_point, only_comma = np.isnan(comma) & ~np.isnan(point), np.isnan(point) & ~np.isnan(comma)
    numbers = np.where(only_comma, comma, point)
    unsure = ~np.isnan(point) & ~np.isnan(comma) & (point != comma)
    if only_comma.any():
        numbers[unsure] = np.nan if only_point.any() else comma[unsure]
    elif not only_point.any():
        with_comma = unsure & (abs(comma) < abs(point))
        numbers[with_comma] = comma[with_comma] if separator == ";" else np.nan
    return numbers[np.fromiter(map(codes.__getitem__, cells), np.intp, len(cells))]


def is_number(cell: str) -> bool:
    """Whether it is one with either decimal mark."""
    return not (math.isnan(_read(cell, ".")) and math.isnan(_read(cell, ",")))


def not_a_number(cell: Text) -> InputError:
    """Why `parse_numbers` gave NaN for this cell."""
    if not cell:
        return cell.error("a number is missing here")
    if is_number(cell):
        return cell.error(f"{cell.shown} may have decimals or thousands", WITHOUT_THOUSANDS)
    return cell.error(f"{cell.shown} is not a number")


def _read(cell: str, decimal_mark: str) -> float:
    numerals = "" if cell.isascii() else "".join(filter(str.isnumeric, cell))
    if len(numerals) > 1 and not numerals.isdecimal():  # normalising would make 106 of 10⁶, and 11/2 of 1½
        return math.nan
    text = unicodedata.normalize("NFKC", cell).translate(_TYPOGRAPHIC).strip()
    if text.startswith("(") and text.endswith(")"):
        return -abs(_decimal(text[1:-1], decimal_mark))
    if text.endswith("%"):
        return arithmetic.ratio(_decimal(text[:-1].rstrip(), decimal_mark), 100)
    top, slash, bottom = text.partition("/")
    divisor = _decimal(bottom, decimal_mark) if slash else 1.0
    return arithmetic.ratio(_decimal(top, decimal_mark), divisor) if divisor else math.nan


def _decimal(text: str, decimal_mark: str) -> float:
    other = "," if decimal_mark == "." else "."
    if _GROUPED[decimal_mark].fullmatch(text):
        text = re.sub(f"[{other} ']", "", text)
    try:
        return math.nan if other in text or "_" in text else arithmetic.from_text(text.replace(",", "."))
    except InputError:
        raise
    except ValueError:
        return math.nan
