"""Numbers as spreadsheets and people write them: 1,5 or 1.5, 1 234,5, −3, (3), 25% and 1/3."""

import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from dpsolve.errors import InputError
from dpsolve.io.located import Text

_TYPOGRAPHIC = str.maketrans({"−": "-", "–": "-", "—": "-", "‐": "-", "⁄": "/", "∞": "inf", "’": "'"})
_GROUPED = {  # by decimal mark
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([, ']\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([. ']\d{3})+(,\d*)?"),
}


def parse_numbers(cells: Sequence[str], separator: str = ",") -> NDArray[np.float64]:
    """NaN for a cell that is no number. Whether 1,234 and 1.234 are whole is settled by the other cells."""
    joined = "\n".join(cells)
    with suppress(ValueError):
        if "_" not in joined:  # which float() would skip
            plain = joined.replace(",", ".").split("\n") if separator == ";" and "." not in joined else cells
            return np.fromiter(map(float, plain), float).reshape(len(cells))
    codes = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    point, comma = (np.fromiter((_read(cell, mark) for cell in codes), float) for mark in ".,")
    only_point, only_comma = np.isnan(comma) & ~np.isnan(point), np.isnan(point) & ~np.isnan(comma)
    numbers = np.where(only_comma, comma, point)
    unsure = ~np.isnan(point) & ~np.isnan(comma) & (point != comma)
    if only_comma.any() and only_point.any():
        numbers[unsure] = np.nan
    elif only_comma.any():
        numbers[unsure] = comma[unsure]
    elif not only_point.any():
        with_comma = unsure & (abs(comma) < abs(point))
        numbers[with_comma] = comma[with_comma] if separator == ";" else np.nan
    return numbers[np.fromiter(map(codes.__getitem__, cells), np.intp, len(cells))]


def not_a_number(cell: Text) -> InputError:
    """Why `parse_numbers` gave NaN for this cell."""
    if not cell:
        return cell.error("a number is missing here")
    if not math.isnan(_read(cell, ".")) and not math.isnan(_read(cell, ",")):
        return cell.error(
            f"{cell.shown} may have decimals or thousands",
            "Write it with no mark between thousands, and with a decimal point.",
        )
    return cell.error(f"{cell.shown} is not a number")


def _read(cell: str, decimal_mark: str) -> float:
    text = unicodedata.normalize("NFKC", cell).translate(_TYPOGRAPHIC).strip()
    if text.startswith("(") and text.endswith(")"):
        return -_decimal(text[1:-1], decimal_mark)
    if text.endswith("%"):
        return _decimal(text[:-1].rstrip(), decimal_mark) / 100
    top, slash, bottom = text.partition("/")
    return (
        _decimal(top, decimal_mark) / (_decimal(bottom, decimal_mark) or math.nan)
        if slash
        else _decimal(text, decimal_mark)
    )


def _decimal(text: str, decimal_mark: str) -> float:
    other = "," if decimal_mark == "." else "."
    if _GROUPED[decimal_mark].fullmatch(text):
        text = re.sub(f"[{other} ']", "", text)
    try:
        return math.nan if other in text or "_" in text else float(text.replace(",", "."))
    except ValueError:
        return math.nan
