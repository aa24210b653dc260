"""What every benchmark is handed: the program, a place to work and the size of the job."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.fleet import Fleet
from bench.limna import Limna


@dataclass(frozen=True)
class Scale:
    fleet: Fleet
    fleet_start: Fleet
    """The first fifth of the fleet's rows."""
    feed_seconds: int
    steady_seconds: int
    project_actions: tuple[int, ...]
    """The sizes of the generated projects, smallest first."""
    register_keys: int
    graph_nodes: tuple[int, int]
    catalog_objects: tuple[int, int]
    grid_rows: tuple[int, int]
    map_fixes: tuple[int, int]
    replicated_tables: int
    repeats: int


FULL = Scale(
    Fleet(fixes_per_object=2000),
    Fleet(fixes_per_object=400),
    feed_seconds=20,
    steady_seconds=600,
    project_actions=(100, 300, 1000),
    register_keys=1_000_000,
    graph_nodes=(100, 2000),
    catalog_objects=(500, 5000),
    grid_rows=(1_000_000, 100_000_000),
    map_fixes=(1_000_000, 100_000_000),
    replicated_tables=900,
    repeats=3,
)
QUICK = Scale(
    Fleet(fixes_per_object=200),
    Fleet(fixes_per_object=40),
    feed_seconds=2,
    steady_seconds=10,
    project_actions=(10, 30, 100),
    register_keys=100_000,
    graph_nodes=(100, 200),
    catalog_objects=(100, 300),
    grid_rows=(100_000, 2_000_000),
    map_fixes=(1_000_000, 3_000_000),
    replicated_tables=90,
    repeats=1,
)


@dataclass(frozen=True)
class Context:
    limna: Limna
    work: Path
    scale: Scale

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty folder for one run. The system's temporary folder may be in memory, where fsync is free."""
        with tempfile.TemporaryDirectory(prefix="run-", dir=self.work) as folder:
            yield Path(folder)
