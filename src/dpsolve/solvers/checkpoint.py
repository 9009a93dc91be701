"""Checkpoints: a long run saves its iterate, and a later run of the same model resumes from it.

The file is a NumPy archive. Without a horizon the saved values are only a starting point, and are certified afresh.
With one they are the values of a stage, and bring their error bounds with them.
"""

import hashlib
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from dpsolve.errors import InputError, Place, warn
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.options import Method, Options
from dpsolve.model.problem import Problem
lazy from dpsolve.operators.distributed import world

VERSION = 1
INTERVAL = 10.0  # the least number of seconds between two saves
LARGEST_OVERHEAD = 0.02  # the share of a run that saving may take
_RESUMABLE = (Method.VALUE_ITERATION, Method.GAUSS_SEIDEL, Method.MODIFIED_POLICY_ITERATION)  # V_k is all their state
_PLACE = Place("--checkpoint")


class Saved(NamedTuple):
    k: int  # the iteration, or the steps to go
    values: Floats
    errors: Floats | float = 0.0


class Checkpoint:
    def __init__(self, path: Path, problem: Problem, options: Options) -> None:
        self.path, self._fingerprint = path, _fingerprint(problem, options)
        self._latest: Saved | None = None
        self._writes = not (options.distributed and world().rank)
        self._due = time.monotonic() + INTERVAL
        # The policy of a stage, and the change of a sweep, need the iterate before it.
        self._lags = options.stop_is_asked or problem.criterion.horizon is not None
        if not os.access(path.parent, os.W_OK):
            raise InputError(f"cannot write {path}", "Name a file in a folder that you may write to.", _PLACE)
        if options.stop_is_asked and options.chosen_method not in _RESUMABLE and problem.criterion.horizon is None:
            cause = f"the iterations of --method {options.chosen_method} cannot be counted on from a checkpoint"
            raise InputError(cause, "Use vi, gs or mpi, or run until the values have converged.", _PLACE)
        self.saved = self._read() if path.exists() else None
        if self.saved and options.iterations is not None and self.saved.k >= options.iterations:
            hint = "Ask for more iterations, or name another file."
            raise InputError(f"'{path}' is already past iteration {self.saved.k:,}", hint, _PLACE)

    @contextmanager
    def saving(self) -> Iterator[None]:
        """Saves the latest iterate when a signal ends the process within the block, and when the block ends."""
        with _before_termination(self._save):
            try:
                yield
            finally:
                self._save()

    def watching[Iterate](
        self, iterates: Iterable[Iterate], state_of: Callable[[int, Iterate], Saved]
    ) -> Iterator[Iterate]:
        """Passes on the iterates, which follow the saved one if there is any, and saves one at intervals."""
        previous = None
        for k, iterate in enumerate(iterates, self.saved.k if self.saved else 0):
            state = state_of(k, iterate)
            self._latest, previous = previous if self._lags else state, state
            if time.monotonic() >= self._due:
                self._save()
            yield iterate

    def _read(self) -> Saved:
        another = "Name another file, or delete this one to start afresh."
        try:
            with np.load(self.path) as archive:
                if (version := int(archive["dpsolve_checkpoint"])) > VERSION:
                    raise InputError(f"'{self.path}' has checkpoint format {version}", "Upgrade dpsolve.", _PLACE)
                if str(archive["fingerprint"]) != self._fingerprint:
                    cause = f"'{self.path}' is a checkpoint of another model, or of other iterations of this one"
                    raise InputError(cause, another, _PLACE)
                errors = archive["errors"]
                return Saved(int(archive["k"]), archive["values"], errors if errors.ndim else float(errors))
        except InputError:
            raise
        except OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile:
            raise InputError(f"'{self.path}' is not a checkpoint, or is damaged", another, _PLACE) from None

    def _save(self) -> None:
        """Atomically: whenever the process is killed, the file holds either the old iterate or the new."""
        if (latest := self._latest) is None or not self._writes:
            return
        started, draft = time.monotonic(), self.path.with_name(f".{self.path.name}.{os.urandom(6).hex()}")
        try:
            with draft.open("wb") as file:
                np.savez(file, dpsolve_checkpoint=VERSION, fingerprint=self._fingerprint, **latest._asdict())
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path)
        except OSError as error:  # a full disk must not end hours of work
            warn(f"the checkpoint was not saved: {error.strerror}", _PLACE)
        finally:
            draft.unlink(missing_ok=True)
        self._due = time.monotonic() + max(INTERVAL, (time.monotonic() - started) / LARGEST_OVERHEAD)


def _fingerprint(problem: Problem, options: Options) -> str:
    """A digest of the model. Where a certain iterate is the answer, it covers the way there too."""
    digest = hashlib.sha256(repr((tuple(problem.criterion), problem.objective, len(problem.states))).encode())
    arrays: list[Floats | Ints | None] = [problem.final]
    if problem.kind == "mdp" or problem.definition is None:
        mdp = problem.mdp
        arrays += [mdp.first_pair, mdp.reward, mdp.row_of_pair, mdp.row_start, mdp.next_state, mdp.probability]
    else:
        digest.update(problem.definition())
    if options.stop_is_asked or problem.criterion.horizon is not None:
        digest.update(options.chosen_method.encode() if problem.criterion.horizon is None else b"")
        arrays += [options.init, options.init_policy]
    for array in arrays:
        digest.update(b"none" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()


@contextmanager
def _before_termination(action: Callable[[], None]) -> Iterator[None]:
    """Within the block, Ctrl-C and SIGTERM first run the action, and then do what they would have done."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: signal.getsignal(number) for number in numbers}
    handlers = {number: handler for number, handler in handlers.items() if handler not in (signal.SIG_IGN, None)}

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def handle(received: int, frame: object) -> None:
        action()
        restore()
        signal.raise_signal(received)

    for number in handlers:
        signal.signal(number, handle)
    try:
        yield
    finally:
        restore()
