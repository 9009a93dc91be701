"""NumPy's .npy and .npz files and MATLAB's .mat. Nothing is unpickled, and sizes are checked before unpacking."""

import math
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
lazy from scipy.io import loadmat, whosmat

from dpsolve import limits
from dpsolve.errors import InputError, Place
from dpsolve.io import files

_WRITERS = {".npy": "numpy.save", ".npz": "numpy.savez", ".mat": "MATLAB's save -v7"}


def read_npy(path: Path, named_at: Place | None, limit: int = limits.MODEL_FILE_BYTES) -> NDArray[np.float64]:
    with _opened(path, named_at, limit) as file:
        array = _read_array(file, path.stat().st_size, f"'{path}'", named_at)
    if array.dtype.kind == "U":
        raise InputError(f"'{path}' holds text, not numbers", "", named_at)
    return array.astype(float, copy=False)


def read_archive(path: Path, named_at: Place | None, wanted: Collection[str]) -> tuple[dict[str, Any], list[str]]:
    """Those of the wanted arrays that a .npz or .mat file has, and the names of all that it has."""
    with _opened(path, named_at, limits.MODEL_FILE_BYTES) as file:
        if path.suffix.lower() == ".mat":
            variables = whosmat(file)
            dense = (shape for name, shape, kind in variables if name in wanted and kind != "sparse")
            files.check_size(8 * sum(map(math.prod, dense)), str(path), limits.model_file_bytes(), named_at)
            arrays = loadmat(file, variable_names=list(wanted), spmatrix=False)
            return {name: arrays[name] for name in wanted if name in arrays}, [name for name, *_ in variables]
        archive = zipfile.ZipFile(file)
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        chosen = {name: member for name, member in members.items() if name in wanted}
        unpacked = sum(member.file_size for member in chosen.values())
        files.check_size(unpacked, str(path), limits.model_file_bytes(), named_at)
        return {
            name: _read_array(archive.open(member), member.file_size, f"'{name}' in '{path}'", named_at)
            for name, member in chosen.items()
        }, list(members)


def native(array: NDArray[Any]) -> NDArray[Any]:
    """In this machine's byte order, and not marked with any, as kernels need it."""
    dtype = array.dtype.newbyteorder("=")
    return array if array.dtype.hasobject else array.astype(dtype, copy=False).view(dtype)


def _read_array(file: IO[bytes], size: int, name: str, place: Place | None) -> NDArray[Any]:
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        hint = "Pickles can run code, so they are never read. Save plain arrays; for a sparse P, use the pair form."
        raise InputError(f"{name} holds Python objects", hint, place)
    if dtype.kind not in "biufU":
        raise InputError(f"{name} holds items that are not real numbers", "", place)
    if math.prod(max(side, 1) for side in shape) * max(dtype.itemsize, 1) > size:
        raise EOFError
    file.seek(0)
    return native(npy.read_array(file, allow_pickle=False))


@contextmanager
def _opened(path: Path, named_at: Place | None, limit: int) -> Iterator[BinaryIO]:
    with files.opened(path, named_at, limit) as file:
        try:
            yield file
        except InputError, MemoryError:
            raise
        except Exception:  # the libraries raise a dozen kinds of error at a damaged file
            cause = f"'{path}' is damaged, or is no {path.suffix} file that can be read"
            raise InputError(cause, f"Write it with {_WRITERS[path.suffix.lower()]}.", named_at) from None
