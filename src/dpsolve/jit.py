"""Runs one plain scalar loop two ways: interpreted while the work is small, compiled by numba once it is not.

A kernel takes numbers and contiguous one-dimensional arrays, or tuples of them. It allocates nothing, and calls only
subroutines. Given arrays of objects (fractions, or numbers of extended precision), it is always interpreted.
Compiled, it sees int32 arrays as unsigned, which spares a test for negative indices at every access. So
int32 arrays hold no negative number (those that need a -1 are int64), and `0 + item` makes an item signed
before a subtraction, or before it shares a variable with signed numbers. `int(item)` does not.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

# Amounts of work, in array entries visited.
WORTH_IMPORTING = 3_000_000  # interpreting this much takes as long as importing numba
WORTH_LOADING = 50_000  # and this much as long as loading one more kernel from numba's cache
WORTH_A_THREAD = 100_000
UNINTERRUPTED = 30_000_000  # longer calls go to a worker thread, so that Ctrl-C is heard meanwhile

AHEAD = 512  # entries: how far ahead of a scan to prefetch

_threads: ContextVar[int | None] = ContextVar("threads", default=None)
_subroutines: list[Callable[..., Any]] = []  # those that numba has not yet been told of
_subroutine_files: set[str] = set()
_reproducible: set[Callable[..., Any]] = set()
_compiling = threading.Lock()


class Kernel:
    interpreted_by_all = 0
    compilations = 0  # so far; a timing during which this grew includes loading code

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.interpreted = 0
        self.compiled: Callable[..., Any] | None = None

    def __call__(self, work: int, *arguments: Any) -> Any:
        """Run once. `work` is about the number of entries that the call visits."""
        run, prepared = self._prepare(work, arguments)
        return _pool().submit(run, *prepared).result() if work > UNINTERRUPTED else run(*prepared)

    def over(self, count: int, work: int, *arguments: Any) -> list[Any]:
        """Run `function(start, stop, *arguments)` on blocks that cover range(count), in parallel where it pays."""
        run, prepared = self._prepare(work, arguments)
        blocks = max(1, min(thread_count(), work // WORTH_A_THREAD)) if run is self.compiled else 1
        spans = list(pairwise(count * block // blocks for block in range(blocks + 1)))
        here = [] if work > UNINTERRUPTED else [spans.pop()]
        elsewhere = [_pool().submit(run, *span, *prepared) for span in spans]
        own = [run(*span, *prepared) for span in here]
        return [future.result() for future in elsewhere] + own

    def _prepare(self, work: int, arguments: tuple[Any, ...]) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        if _has_objects(arguments):
            return self.function, _converted(arguments, _quick_to_index)
        if self.compiled is None:
            self.interpreted += work
            Kernel.interpreted_by_all += work
            if Kernel.interpreted_by_all < WORTH_IMPORTING or self.interpreted < WORTH_LOADING:
                return self.function, _converted(arguments, _quick_to_index)
            with _compiling:
                self.compiled = self.compiled or _compile(self.function)
                Kernel.compilations += 1
        return self.compiled, _converted(arguments, _unsigned)


def each[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Like `map`, on all threads, for a function that spends its time in numpy or in kernels.

    The first item is done alone, so that whatever it compiles is compiled once. An error in any item ends the rest.
    """
    items = list(items)
    results: dict[int, Result] = {number: function(item) for number, item in enumerate(items[:1])}
    waiting = list(range(1, len(items)))[::-1]

    def work() -> None:
        try:
            while True:
                try:
                    number = waiting.pop()
                except IndexError:
                    return
                results[number] = function(items[number])
        finally:
            waiting.clear()

    with threads(1) if (helpers := min(thread_count(), len(waiting)) - 1) > 0 else nullcontext():
        futures = [_pool().submit(copy_context().run, work) for _ in range(helpers)]
        work()
    for future in futures:
        future.result()
    return [results[number] for number in range(len(items))]


def subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """Marks a function that kernels may call."""
    _subroutine_files.add(function.__code__.co_filename)
    _subroutines.append(function)
    return function


def reproducible[Function: Callable[..., Any]](function: Function) -> Function:
    """Marks a kernel or subroutine that must round exactly as the interpreter does: nothing is fused or reordered."""
    _reproducible.add(function)
    return function


def prefetch(array: Any, index: int) -> None:
    """In a compiled kernel, starts to fetch array[index] without waiting for it. The index may be out of range."""


def foresee(work: int) -> None:
    """Say that this much work is coming, so that compiling need not wait until it has been done slowly."""
    if work >= WORTH_IMPORTING:
        Kernel.interpreted_by_all += work


def thread_count() -> int:
    return _threads.get() or _cores()


@contextmanager
def threads(count: int | None) -> Iterator[None]:
    token = _threads.set(count or _threads.get())
    try:
        yield
    finally:
        _threads.reset(token)


def _has_objects(arguments: tuple[Any, ...]) -> bool:
    return any(
        a.dtype.hasobject if type(a) is np.ndarray else isinstance(a, tuple) and _has_objects(a) for a in arguments
    )


def _converted(arguments: tuple[Any, ...], convert: Callable[[Any], Any]) -> tuple[Any, ...]:
    items = [
        convert(a) if isinstance(a, np.ndarray) else _converted(a, convert) if isinstance(a, tuple) else a
        for a in arguments
    ]
    return getattr(type(arguments), "_make", tuple)(items)


def _quick_to_index(array: Any) -> Any:
    return array if array.dtype.hasobject else memoryview(array)


def _unsigned(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    return array.view(np.uint32) if array.dtype == np.int32 else array


def _compile(function: Callable[..., Any]) -> Callable[..., Any]:
    import numba.extending

    _teach_prefetch()
    for subroutine in _subroutines:
        numba.extending.register_jitable(forceinline=True, **_settings(subroutine))(subroutine)
    _subroutines.clear()
    compiled = numba.njit(**_settings(function))(function)
    with suppress(RuntimeError):  # nowhere to write the cache
        compiled._cache = _forgiving_cache()(function)  # what `cache=True` does, but with our class
    return compiled


def _settings(function: Callable[..., Any]) -> dict[str, Any]:
    # Sums may be reordered, which the rounding bounds allow for; infinities keep their meaning.
    # Kernels allocate nothing, so they need no reference counts, which would cost each call of a subroutine dearly.
    fastmath = False if function in _reproducible else {"contract", "reassoc"}
    return {"nogil": True, "_nrt": False, "error_model": "numpy", "fastmath": fastmath}


def _files_of_subroutines(function: Callable[..., Any]) -> set[str]:
    """The files of the subroutines that a function calls, directly or through others."""
    used = (function.__globals__[name] for name in function.__code__.co_names if name in function.__globals__)
    called = [each for each in used if hasattr(each, "__code__") and each.__code__.co_filename in _subroutine_files]
    return {file for each in called for file in (each.__code__.co_filename, *_files_of_subroutines(each))}


@cache
def _forgiving_cache() -> Any:
    """numba's own cache raises whatever unpickling a damaged file raises, and OSError on a full disk."""
    from numba.core.caching import FunctionCache

    class ForgivingCache(FunctionCache):  # type: ignore[misc]
        def load_overload(self, signature: Any, context: Any) -> Any:
            try:
                return super().load_overload(signature, context)
            except Exception:
                with suppress(OSError):
                    self.flush()  # so that what is compiled now can be saved
                return None

        def _index_key(self, signature: Any, codegen: Any) -> Any:
            """numba notices a change in the kernel's own file, but not in that of a subroutine."""
            files = _files_of_subroutines(self._py_func)
            return super()._index_key(signature, codegen), tuple(map(os.path.getmtime, sorted(files)))

        def save_overload(self, signature: Any, data: Any) -> None:
            with suppress(Exception):
                super().save_overload(signature, data)

    return ForgivingCache


@cache
def _teach_prefetch() -> None:
    from llvmlite import ir
    from numba import extending, types

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        index = context.cast(builder, arguments[1], signature.args[1], types.intp)
        address, word = builder.bitcast(builder.gep(data, [index]), ir.IntType(8).as_pointer()), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        for_reading, keep_near, is_data = word(0), word(3), word(1)
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], shape)
        builder.call(function, [address, for_reading, keep_near, is_data])

    hint = extending.intrinsic(lambda context, array, index: (types.void(array, index), generate))
    extending.overload(prefetch, inline="always")(lambda array, index: lambda array, index: hint(array, index))


@cache
def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool() -> ThreadPoolExecutor:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(_cores())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork
