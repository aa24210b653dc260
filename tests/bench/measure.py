"""Taking turns, so that a machine that speeds up or slows down treats all sides alike."""

import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import median

Figures = dict[str, float]
"""What one run measured, by name."""


def interleaved_medians(repeats: int, sides: Mapping[str, Callable[[], Figures]]) -> dict[str, Figures]:
    """Runs each side `repeats` times and gives the median of each of its figures."""
    runs: dict[str, list[Figures]] = {name: [] for name in sides}
    for repeat in range(repeats):
        for name in reversed(list(sides)) if repeat % 2 else sides:
            # Otherwise this side's fsyncs would pay for what the last side left unwritten.
            os.sync()
            figures = sides[name]()
            runs[name].append(figures)
            shown = ", ".join(f"{figure} {value:,.2f}" for figure, value in figures.items())
            print(f"  [{repeat + 1}/{repeats}] {name}: {shown}", file=sys.stderr)
    return {name: {figure: median(run[figure] for run in its) for figure in its[0]} for name, its in runs.items()}


def warm(path: Path) -> None:
    """Otherwise whichever side goes first would pay for reading a cached file back from disk."""
    with path.open("rb") as file:
        while file.read(2**20):
            pass


def mebibytes(size: int) -> float:
    return size / 2**20
