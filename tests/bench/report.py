"""Plain-text results on standard output."""

import os
import textwrap
from dataclasses import dataclass
from typing import Literal

from bench import machine
from bench.context import FULL, Context

WIDTH = 110


@dataclass(frozen=True)
class Target:
    side: Literal["at most", "at least"]
    ratio: float

    def is_met_by(self, ratio: float) -> bool:
        return ratio <= self.ratio if self.side == "at most" else ratio >= self.ratio


@dataclass(frozen=True)
class Comparison:
    """One line of a table. Its ratio is `measured` over `baseline`."""

    label: str
    measured: float
    baseline: float
    decimals: int
    target: Target | None = None

    @property
    def ratio(self) -> float:
        return self.measured / self.baseline

    def cells(self) -> list[str]:
        values = [f"{value:,.{self.decimals}f}" for value in (self.measured, self.baseline)]
        verdict = ""
        if self.target:
            outcome = "met" if self.target.is_met_by(self.ratio) else "MISSED"
            verdict = f"{self.target.side} {self.target.ratio:g}x: {outcome}"
        return [self.label, *values, f"{self.ratio:.{3 if self.ratio < 0.1 else 2}f}x", verdict]


@dataclass(frozen=True)
class Section:
    title: str
    columns: tuple[str, str]
    comparisons: list[Comparison]
    notes: list[str]


def print_heading(context: Context) -> None:
    print(f"{context.limna.version()} on {machine.description()}")
    print(f"Data on {machine.file_system(context.work)}. Load average at the start: {os.getloadavg()[0]:.1f}.")
    if context.scale == FULL:
        print(f"Each figure is the median of {context.scale.repeats} runs, the sides taking turns.")
    else:
        print("A quick run: it checks answers, but the targets are set for the full size.")
    print(flush=True)


def print_section(name: str, section: Section) -> None:
    print(f"{name}: {section.title}")
    rows = [["", *section.columns, "ratio", "target"], *(line.cells() for line in section.comparisons)]
    label_width = max(len(label) for label, *_ in rows)
    for label, measured, baseline, ratio, verdict in rows:
        print(f"  {label:<{label_width}} {measured:>16} {baseline:>16} {ratio:>8}   {verdict}".rstrip())
    for note in section.notes:
        print(textwrap.fill(note, WIDTH, initial_indent="  - ", subsequent_indent="    "))
    print(flush=True)


def print_summary(sections: list[Section]) -> None:
    met = [line.target.is_met_by(line.ratio) for section in sections for line in section.comparisons if line.target]
    print("All answers agree." + (f" Targets met: {sum(met)} of {len(met)}." if met else ""))
