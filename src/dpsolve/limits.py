"""How much input is accepted. Each limit is checked before the memory or time that it guards is spent."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
lazy import resource

from dpsolve import arithmetic
from dpsolve.errors import InputError, Place

MIB = 2**20
PROBLEM_FILE_BYTES = 64 * MIB
TABLE_FILE_BYTES = 512 * MIB  # maps, and tables of numbers
MODEL_FILE_BYTES = 4096 * MIB  # transition tables, and arrays once unpacked
LINES_IN_A_CELL = 100  # of a table, between quotes
RAGGED_CELLS = 2_000_000  # of a table whose longest row is over four times as long as the mean
NESTING = 32
ALIASED_VALUES = 2_000_000  # values that a file's aliases stand for, in all
TABLE_NUMBERS = 25_000_000  # in all the tables that a file makes from its params
EXPRESSION_LENGTH = 20_000  # characters
EXPRESSION_DEPTH = 150  # brackets, signs and `else` within each other
EXPRESSION_ENTRIES = 20_000_000  # of a table that an expression makes
ENTRIES_PER_CASE = 100_000  # of a table that differs from one state, action or outcome to the next
STATES = 100_000_000
ENTRIES = 2**31 - 1  # outcomes of all actions in all states, which 32 bits number
HORIZON = 100_000_000
ITERATIONS = 100_000_000  # that may be asked for exactly
VARIABLES = 30  # of a system: for each of the state, the action and the noise
NOISE_VALUES = 5_000_000  # of one variable
NORMAL_POINTS = 200
AUTOREGRESSION_POINTS = 2000
EVENTS = 100
CANDIDATE_PAIRS = 20_000_000_000  # that `require` is asked about
WEIGHED_OUTCOMES = 50_000_000_000  # for one formula, after all sharing
STREAMED_ENTRIES = 100_000_000_000  # of a model that is neither stored nor factored: an hour for each backup
FACTORED_WORK = 50_000_000_000_000  # multiplications in one backup, which is about as long
REPORTED_MISTAKES = 10
EXACT_ENTRIES = 200_000  # outcomes of a model in fractions
EXACT_OPERATIONS = 100_000_000  # on short fractions, or as much time on longer ones: about a minute

# What building and solving take at their peak, in bytes.
_PER_STATE, _PER_PAIR, _PER_ENTRY = 64, 32, 12


def model_bytes(states: float, pairs: float, entries: float) -> float:
    return states * _PER_STATE + pairs * _PER_PAIR + entries * _PER_ENTRY


def check_model_size(
    states: int, pairs: int, entries: int, place: Place | None, hint: str = "Make it smaller."
) -> None:
    if arithmetic.is_exact():
        check_exact_size(entries, place)
    if states > STATES:
        raise InputError(f"the model is too large: {states:,} states, and the limit is {STATES:,}", hint, place)
    if entries > ENTRIES:
        raise InputError(f"the model is too large: {entries:,} transitions, and the limit is {ENTRIES:,}", hint, place)
    needed = model_bytes(states, pairs, entries)
    if needed > 64 * MIB and needed > (memory := available_memory()):
        raise InputError(
            f"the model is too large: {states:,} states and {entries:,} transitions need about "
            f"{needed / 2**30:.1f} GiB of memory, and there is {memory / 2**30:.1f} GiB",
            hint,
            place,
        )


def check_exact_size(entries: int, place: Place | None = None, most: int = EXACT_ENTRIES) -> None:
    if entries > most:
        cause = f"the model is too large for --exact: {entries:,} transitions, and the limit is {most:,}"
        raise InputError(cause, "Leave out --exact.", place)


def model_file_bytes() -> int:
    """Reading a model takes up to four times its size in memory."""
    return int(min(MODEL_FILE_BYTES, available_memory() / 4))


def submission_bytes(numbers: int | None) -> int:
    """For a submitted answer that has so many numbers, with room for its iterations. None is for the user's own."""
    if numbers is None:
        return TABLE_FILE_BYTES
    return min(2 * MIB + 200 * numbers + 8000 * min(numbers, 10_000), TABLE_FILE_BYTES)


def submitted_yaml_bytes(numbers: int | None) -> int:
    """Reading YAML takes a hundred times its size in memory."""
    return PROBLEM_FILE_BYTES if numbers is None else min(MIB // 4 + 200 * numbers, PROBLEM_FILE_BYTES)


def available_memory() -> float:
    """The machine's memory in bytes, or this process's allowance if that is less; inf where neither is known."""
    if os.name != "posix":
        return float("inf")
    allowances = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    allowances += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min(allowance for allowance in allowances + _cgroup_limits() if allowance != resource.RLIM_INFINITY)


@cache
def _cgroup_limits(root: Path = Path("/")) -> list[int]:
    """The share of a container or a batch job: that of this process's control group, and of each one above it."""
    files, found = [root / "sys/fs/cgroup/memory.max"], []
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            folder, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
            if not controllers or "memory" in controllers.split(","):
                own = Path(path.lstrip("/"))
                files += [root / "sys/fs/cgroup" / folder / each / name for each in (own, *own.parents)]
    for file in files:
        with suppress(OSError, ValueError):  # "max" where there is no limit
            found.append(int(file.read_text()))
    return found
