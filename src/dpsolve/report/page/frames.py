"""What the page's player steps through. A view that has steps gives them as `tracks(result, style) -> list[Track]`."""

from collections.abc import Sequence
from typing import NamedTuple

from dpsolve.model.arrays import Bools, Floats
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Decisions, Lookahead
from dpsolve.report.document import Cell
from dpsolve.report.parts.sample import Sample
from dpsolve.report.style import Style

# These keep a page to a few megabytes.
GRID_SHAPE, LIST_LENGTH = (16, 16), 60  # of the sample of a large problem
MOST_FRAMES, MOST_FRAMES_OF_A_SAMPLE, FEWEST_FRAMES = 200, 40, 6
MOST_TRACKS = 8
SHOWN_VALUES = 24_000  # states × frames, in all tracks


class Backup(NamedTuple):
    """What a click on a state writes out."""

    heading: str  # follows "State s: "
    t: int
    lookahead: Lookahead  # in the states that are shown
    later: Floats | None = None  # per state: the values that the Q-values come from; None if they are estimates
    reads: str = "V"  # the symbol of those values
    makes: str = "V"  # and of the result
    probability: Floats | None = None  # per pair of the lookahead, under a given policy
    remark: str = ""


class Frame(NamedTuple):
    k: int  # its place on the slider: the iteration, the steps to go, or the episode
    title: str
    values: Floats  # per state; NaN where there is none yet
    decisions: Decisions | None
    backup: Backup | None = None
    facts: str = ""
    cells: Sequence[Cell] | None = None  # for the states that are shown, in place of those of `decisions`
    marked: Bools | None = None  # per state


class Track(NamedTuple):
    """One picture of the states, and its frames by rising k. Several tracks stand side by side on one slider."""

    title: str
    sample: Sample
    frames: Sequence[Frame]
    note: str = ""  # what the arrows and marks mean


def sample_for(problem: Problem, style: Style) -> Sample:
    """The states in the player. `full` lengthens only the tables under it."""
    return Sample.of(problem, style._replace(full=False), GRID_SHAPE, LIST_LENGTH)


def room_for_frames(sample: Sample, tracks: int = 1) -> int:
    """How many frames each of so many tracks may have."""
    most = MOST_FRAMES if sample.problem.drawable else MOST_FRAMES_OF_A_SAMPLE
    return max(FEWEST_FRAMES, min(most, SHOWN_VALUES // (tracks * max(1, len(sample.states)))))
