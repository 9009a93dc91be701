"""Rows of named fields, such as the bundled problems or the sizes of some files, as one table."""

from typing import Any, NamedTuple

from dpsolve.model.spaces import Column
from dpsolve.report.document import Document, Note, Table
from dpsolve.report.formats.columns import column
from dpsolve.report.style import Style


class Listing(NamedTuple):
    rows: list[dict[str, Any]]  # a row may lack fields that others have
    note: str = ""

    @property
    def fields(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row))


def document(listing: Listing, style: Style) -> Document:
    fields = listing.fields
    rows = [[_text(row.get(name, "")) for name in fields] for row in listing.rows]
    numeric = {name for row in listing.rows for name, value in row.items() if type(value) in (int, float)}
    align = "".join("r" if name in numeric else "l" for name in fields)
    table = Table(rows, fields, labels=1, align=align)
    return [table, Note(listing.note, "muted")] if listing.note else [table]


def data(listing: Listing, style: Style) -> list[dict[str, Any]]:
    return listing.rows


def records(listing: Listing, style: Style) -> list[list[Column]]:
    return [[column(name, [row.get(name) for row in listing.rows]) for name in listing.fields]]


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "NO"
    return f"{value:,}" if isinstance(value, int) else str(value)
