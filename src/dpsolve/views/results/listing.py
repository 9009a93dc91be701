"""A plain list of things as one table."""

from typing import Any

from dpsolve.model.layout import Column
from dpsolve.model.results.listing import Listing
from dpsolve.views.document import Document, Note, Table
from dpsolve.views.formats.columns import column
from dpsolve.views.style import Style


def document(listing: Listing, style: Style) -> Document:
    fields = listing.fields
    rows = [[_text(row.get(name, "")) for name in fields] for row in listing.rows]
    align = "".join("lr"[any(type(row.get(name)) in (int, float) for row in listing.rows)] for name in fields)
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
