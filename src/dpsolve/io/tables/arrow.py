"""The columns of a large CSV file, parsed by Arrow."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute, csv


class ArrowColumns:
    """Names stay text until they are asked for, so that they mean the same as in a small file."""

    def __init__(self, columns: Mapping[str, Any]) -> None:
        self.columns = columns

    @classmethod
    def read(cls, path: Path, encoding: str, header: Any, numeric: Collection[str]) -> Self | None:
        """None if the rows differ in length or are not text. The slower reader then copes, or says where."""
        names = [str(index) for index in range(len(header.cells))]
        reading = csv.ReadOptions(
            skip_rows=header.line + 1, column_names=names, encoding=encoding.removesuffix("-sig"), block_size=2**22
        )
        parsing = csv.ParseOptions(
            delimiter=header.separator,
            invalid_row_handler=lambda row: "error" if row.text.strip(f" \t{header.separator}") else "skip",
        )
        as_text = dict.fromkeys(names, pa.string())
        as_numbers = {str(position): pa.float64() for name, position in header.positions.items() if name in numeric}
        for types in (as_text | as_numbers, as_text):  # the second, for numbers such as 0,5 and 1/3
            converting = csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True)
            with suppress(pa.ArrowInvalid, UnicodeError):
                table = csv.read_csv(pa.OSFile(str(path)), reading, parsing, converting)
                if all(column.null_count for column in table.columns):
                    table = table.filter(np.logical_or.reduce([column.is_valid() for column in table.columns]))
                return cls({name: table.column(position) for name, position in header.positions.items()})
        return None

    def numbers(self, name: str) -> NDArray[np.float64] | None:
        """None unless every cell is a plain number or empty."""
        with suppress(pa.ArrowInvalid):
            return self.columns[name].cast(pa.float64()).to_numpy()
        return None

    def encoded(self, names: Sequence[str]) -> tuple[list[str], NDArray[np.int32]]:
        """The different cells of some columns laid end to end, and each cell's place among them."""
        cells = pa.chunked_array([chunk for name in names for chunk in self.columns[name].chunks], pa.string())
        chunks = _as_integers(cells).dictionary_encode("encode").chunks
        if not chunks:
            return [], np.zeros(0, np.int32)
        distinct = chunks[-1].dictionary.cast(pa.string()).fill_null("").to_numpy(zero_copy_only=False).tolist()
        return distinct, np.concatenate([chunk.indices.to_numpy() for chunk in chunks])


def _as_integers(cells: Any) -> Any:
    """Integers are far quicker to tell apart than text. But 007 is a name, and not the number 7."""
    with suppress(pa.ArrowInvalid):
        cells[:100].cast(pa.uint32())  # a cast that fails still goes through all of its cells
        numbers = cells.cast(pa.uint32())
        if compute.starts_with(cells, "0").equals(compute.equal(cells, "0")):
            return numbers
    return cells
