"""The columns of a large CSV file, parsed by Arrow."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute, csv


class ArrowColumns:
    """Cells stay text until they are asked for, so that they mean the same as in a small file."""

    def __init__(self, columns: Mapping[str, Any]) -> None:
        self.columns = columns

    @classmethod
    def read(
        cls, path: Path, encoding: str, line: int, separator: str, cells: list[str], positions: Mapping[str, int]
    ) -> Self | None:
        """None if the rows differ in length or are not text. The slower reader then copes, or says where."""
        names = [str(index) for index in range(len(cells))]
        try:
            table = csv.read_csv(
                pa.OSFile(str(path)),
                csv.ReadOptions(
                    skip_rows=line + 1,
                    column_names=names,
                    encoding=encoding.replace("utf-8-sig", "utf8"),
                    block_size=2**22,
                ),
                csv.ParseOptions(
                    delimiter=separator,
                    invalid_row_handler=lambda row: "error" if row.text.strip(f" \t{separator}") else "skip",
                ),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
                ),
            )
        except (pa.ArrowException, UnicodeError):
            return None
        if all(column.null_count for column in table.columns):
            table = table.filter(compute.is_valid(compute.coalesce(*table.columns)))
        return cls({name: table.column(position) for name, position in positions.items()})

    def numbers(self, name: str) -> NDArray[np.float64] | None:
        """None unless every cell is a plain number or empty."""
        try:
            return self.columns[name].cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            return None

    def encoded(self, names: Sequence[str]) -> tuple[list[str], NDArray[np.int32]]:
        """The different cells of some columns laid end to end, and each cell's place among them."""
        cells = pa.chunked_array([chunk for name in names for chunk in self.columns[name].chunks], pa.string())
        chunks = cells.dictionary_encode("encode").chunks
        if not chunks:
            return [], np.zeros(0, np.int32)
        distinct = chunks[-1].dictionary.fill_null("").to_numpy(zero_copy_only=False).tolist()
        return distinct, np.concatenate([chunk.indices.to_numpy() for chunk in chunks])
