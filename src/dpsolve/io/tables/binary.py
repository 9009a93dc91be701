"""NumPy's .npy and .npz files. Nothing is unpickled, and sizes are checked before anything is unpacked."""

import math
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from dpsolve import limits
from dpsolve.errors import InputError, Place
from dpsolve.io import files

_DAMAGE = (
    ValueError,
    TypeError,
    SyntaxError,
    TokenError,
    EOFError,
    OSError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_npy(path: Path, named_at: Place | None) -> NDArray[np.float64]:
    with files.opened(path, named_at, limits.MODEL_FILE_BYTES) as file, _undamaged(path, named_at):
        array = _read_array(file, path.stat().st_size, f"'{path}'", named_at)
    if array.dtype.kind == "U":
        raise InputError(f"'{path}' holds text, not numbers", "", named_at)
    return array.astype(float, copy=False)


def read_npz(path: Path, named_at: Place | None, wanted: Collection[str]) -> tuple[dict[str, NDArray[Any]], list[str]]:
    """The wanted arrays that the file has, and the names of all."""
    with files.opened(path, named_at, limits.MODEL_FILE_BYTES) as file, _undamaged(path, named_at):
        archive = zipfile.ZipFile(file)
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        chosen = {name: member for name, member in members.items() if name in wanted}
        unpacked = sum(member.file_size for member in chosen.values())
        files.check_size(unpacked, str(path), limits.model_file_bytes(), named_at)
        return {
            name: _read_array(archive.open(member), member.file_size, f"'{name}' in '{path}'", named_at)
            for name, member in chosen.items()
        }, list(members)


def _read_array(file: IO[bytes], size: int, name: str, place: Place | None) -> NDArray[Any]:
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.kind not in "biufU":
        hint = "Pickles can run code, so they are never read. Save plain arrays; for a sparse P, use the pair form."
        what = "Python objects" if dtype.hasobject else "items that are not real numbers"
        raise InputError(f"{name} holds {what}", hint * dtype.hasobject, place)
    if math.prod(max(side, 1) for side in shape) * max(dtype.itemsize, 1) > size:
        raise EOFError
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


@contextmanager
def _undamaged(path: Path, place: Place | None) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE:
        saver = "savez" if path.suffix.lower() == ".npz" else "save"
        raise InputError(
            f"'{path}' is damaged, or is no {path.suffix} file", f"Write it with numpy.{saver}.", place
        ) from None
