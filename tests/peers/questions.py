"""Queries for Limna, each with the rows that a peer expects of it."""

import json
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Question:
    sql: str
    rows: list[Sequence[object]]
    within: float
    """How far a number may be off, beside `share` of itself."""
    share: float


@dataclass
class Questions:
    all: list[Question] = field(default_factory=list)

    def ask(self, sql: str, rows: Iterable[Sequence[object]], within: float = 0, share: float = 0) -> None:
        self.all.append(Question(sql, list(rows), within, share))


def main(write: Callable[[Path, Questions], None]) -> None:
    """`write` puts the files to import into the folder, and asks about them."""
    questions = Questions()
    folder = Path(json.loads(Path(sys.argv[1]).read_text())["folder"])
    folder.mkdir(parents=True, exist_ok=True)
    write(folder, questions)
    print(json.dumps([asdict(question) for question in questions.all]))
