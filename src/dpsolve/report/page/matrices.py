"""The steps of a Riccati recursion in the player: its matrices one above the other, drawn as a grid of entries."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dpsolve.model.arrays import Floats
from dpsolve.report.document import visible
from dpsolve.report.lqr.matrices import entry_format
from dpsolve.report.parts.tables import Scale
from dpsolve.report.style import Style


class MatrixFrame(NamedTuple):
    k: int
    title: str
    facts: str
    matrices: Mapping[str, Floats]  # by name. The last frame has them all


class MatrixTrack(NamedTuple):
    title: str
    frames: Sequence[MatrixFrame]


def matrix_track_data(track: MatrixTrack, style: Style) -> dict[str, Any]:
    """As `data.py` writes a grid's track. Each matrix has its own format and scale, which serve all the frames."""
    shapes = {name: np.atleast_2d(matrix).shape for name, matrix in track.frames[-1].matrices.items()}
    width = max(columns for _, columns in shapes.values())
    frames: list[dict[str, Any]] = [
        {"k": k, "title": title, "facts": facts, "values": [], "shades": [], "actions": [], "marked": []}
        for k, title, facts, _ in track.frames
    ]
    names: list[str] = []
    rows, cells = [], []
    for name, (height, columns) in shapes.items():
        for row in range(height):
            rows.append("" if row else name)
            cells.append([*range(len(names), len(names) + columns), *[-1] * (width - columns)])
            names += [f"{name}[{row},{column}]" for column in range(columns)]
        absent = np.full(height * columns, np.nan)
        entries = np.array([np.ravel(frame.matrices.get(name, absent)) for frame in track.frames])
        write, scale = entry_format(entries[~np.isnan(entries)], style), Scale.of(entries)
        for frame, own in zip(frames, entries, strict=True):
            frame["values"] += ["" if np.isnan(entry) else write(entry) for entry in own.tolist()]
            frame["shades"] += [round(shade, 3) for shade in scale.shades(own)]
    grid = {"axes": [], "rows": rows, "columns": list(map(str, range(width))), "cells": cells, "arrows": ""}
    notes = ["each matrix is shaded on its own scale"]
    return {
        "title": visible(track.title),
        "notes": notes,
        "names": names,
        "start": None,
        "grid": grid,
        "frames": frames,
    }
