"""Opens the files that a user, or a user's file, names."""

import json
import stat
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from dpsolve import limits
from dpsolve.errors import InputError, Place
from dpsolve.io.located import Source, nearest

_DATA_SUFFIXES = {".csv", ".tsv", ".txt", ".map", ".yaml", ".yml", ".json"}

opened_paths: set[Path] = set()  # so that output can refuse to overwrite an input


def read_source(path: Path, named_at: Place | None = None, limit: int = limits.TABLE_FILE_BYTES) -> Source:
    """A text file. `named_at` is where another file names it; then it cannot be a pipe or a device."""
    with opened(path, named_at, limit) as file:
        data = _read_stream(file, str(path), limit) if named_at is None else file.read(path.stat().st_size)
    return decode(data, str(path), named_at is not None and is_private(path))


def is_private(path: Path) -> bool:
    """A problem file can name any path, so messages quote only from files that are plainly meant as data."""
    return path.resolve().suffix.lower() not in _DATA_SUFFIXES


@contextmanager
def opened(path: Path, named_at: Place | None, limit: int) -> Iterator[BinaryIO]:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(f"'{path}' is a workbook, which cannot be read", "Save the sheet as CSV.", named_at)
    try:
        status = path.stat()
        if named_at and not stat.S_ISREG(status.st_mode):
            raise InputError(f"'{path}' is not an ordinary file", "Name a file with the data in it.", named_at)
        check_size(status.st_size, str(path), limit, named_at)
        file = path.open("rb")
    except FileNotFoundError:
        raise InputError(f"there is no file '{path}'", similar(path), named_at) from None
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read '{path}': {getattr(error, 'strerror', error)}", "", named_at) from None
    opened_paths.add(path)
    with file:
        yield file


def similar(path: Path) -> str:
    """The hint for a file that is not there: one beside it with nearly the same name."""
    others = [other for other in islice(path.parent.glob("*"), 10_000) if nearest(path.stem, [other.stem])]
    return nearest(
        path.name, (other.name for other in others if other.suffix.lower() in (*_DATA_SUFFIXES, ".npy", ".npz"))
    )


def read_stdin(limit: int = limits.TABLE_FILE_BYTES) -> Source:
    return decode(_read_stream(sys.stdin.buffer, "<stdin>", limit), "<stdin>")


def _read_stream(stream: BinaryIO, name: str, limit: int) -> bytes:
    pieces, size = [], 0
    while piece := stream.read(16 * limits.MIB):
        pieces.append(piece)
        size += len(piece)
        check_size(size, name, limit, None)
    return b"".join(pieces)


def check_size(size: int, name: str, limit: int, place: Place | None) -> None:
    if size > limit:
        hint = "Keep large tables and models in files of their own." if limit == limits.PROBLEM_FILE_BYTES else ""
        raise InputError(f"'{name}' is too large: the limit is {limit // limits.MIB:,} MiB", hint, place)


def decode(data: bytes, name: str, private: bool = False) -> Source:
    text = unicodedata.normalize("NFC", data.decode(json.detect_encoding(data), "replace"))
    return Source(name, text.replace("\r\n", "\n").replace("\r", "\n"), private)
