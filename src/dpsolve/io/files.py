"""Opens the files that a user, or a user's file, names."""

import io
import json
import os
import stat
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO

from dpsolve import limits
from dpsolve.errors import InputError, Place, nearest
from dpsolve.io.located import Source, Text

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".map", ".yaml", ".yml", ".json")
_ARRAY_SUFFIXES = (".npy", ".npz", ".mat")

opened_paths: set[Path] = set()  # so that output can refuse to overwrite an input


def named_path(name: Text) -> Path:
    """The path that a file or an option names. A problem file may not reach outside its roots."""
    path, roots = name.source.folder / name, name.source.roots
    if "\0" in name:
        raise name.error("this is not the name of a file")
    if roots is not None and not lies_in(path, roots):
        hint = "Copy the file into that folder, or, if you trust the problem file, name a wider folder with --root."
        raise name.error(f"{name.shown} leads outside the problem's folder", hint)
    return path


def lies_in(path: Path, folders: Iterable[Path]) -> bool:
    """Whether the path is in one of the folders once all links are resolved."""
    target = Path(os.path.realpath(path))
    return any(target.is_relative_to(os.path.realpath(folder)) for folder in folders)


def is_stream(path: Path) -> bool:
    """Whether it names an open stream, as a shell's <(...) does, and so has no folder of its own."""
    return str(path).startswith(("/dev/stdin", "/dev/fd/", "/proc/self/fd/"))


def read_source(path: Path, named_at: Place | None = None, limit: int = limits.TABLE_FILE_BYTES) -> Source:
    """A text file. `named_at` is where another file names it; then it cannot be a pipe or a device."""
    with opened(path, named_at, limit) as file:
        return _read(file, str(path), limit, private=named_at is not None and is_private(path))


def read_stdin(limit: int = limits.TABLE_FILE_BYTES) -> Source:
    return _read(sys.stdin.buffer, "<stdin>", limit, private=False)


def _read(stream: BinaryIO, name: str, limit: int, private: bool) -> Source:
    data = io.BytesIO()
    while piece := stream.read(limits.MIB):  # a pipe does not tell its size
        data.write(piece)
        check_size(data.tell(), name, limit, None)
    return Source(name, unicodedata.normalize("NFC", decoded(data).read()), private)


def decoded(file: BinaryIO) -> TextIO:
    """The file from its start, as text in UTF-8, UTF-16 or UTF-32 with any line ends."""
    file.seek(0)
    encoding = json.detect_encoding(file.read(4))
    file.seek(0)
    return io.TextIOWrapper(file, encoding, errors="replace")


def is_private(path: Path) -> bool:
    """A problem's folder may hold other things too, so messages quote only from files that are plainly data."""
    return path.resolve().suffix.lower() not in _TEXT_SUFFIXES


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
    suffixes = _TEXT_SUFFIXES + _ARRAY_SUFFIXES
    return nearest(path.name, (other.name for other in others if other.suffix.lower() in suffixes))


def check_size(size: int, name: str, limit: int, place: Place | None) -> None:
    if size > limit:
        hint = "Keep large tables and models in files of their own." if limit == limits.PROBLEM_FILE_BYTES else ""
        raise InputError(f"'{name}' is too large: the limit is {limit / limits.MIB:,.4g} MiB", hint, place)
