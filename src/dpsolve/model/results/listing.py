"""A plain list of things, such as the files that were checked."""

from typing import Any, NamedTuple


class Listing(NamedTuple):
    rows: list[dict[str, Any]]  # a row may lack fields that others have
    note: str = ""

    @property
    def fields(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row))
