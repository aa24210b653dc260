"""One module for each benchmark. To add one, write its `run` and list it here."""

from collections.abc import Callable

from bench.benchmarks import (
    aggregate,
    backlog,
    catalog,
    csv_import,
    dry_run,
    encounters,
    fences,
    flow,
    following,
    formats,
    geofences,
    grid,
    historize,
    latency,
    memory,
    playing,
    push,
    replication,
    scattered,
    steady,
    subscribers,
    tracks,
    windows,
)
from bench.context import Context
from bench.report import Section

BENCHMARKS: dict[str, Callable[[Context], Section]] = {
    "import": csv_import.run,
    "memory": memory.run,
    "formats": formats.run,
    "push": push.run,
    "latency": latency.run,
    "dry-run": dry_run.run,
    "aggregate": aggregate.run,
    "historize": historize.run,
    "flow": flow.run,
    "catalog": catalog.run,
    "grid": grid.run,
    "tracks": tracks.run,
    "fences": fences.run,
    "encounters": encounters.run,
    "geofences": geofences.run,
    "windows": windows.run,
    "subscribers": subscribers.run,
    "steady": steady.run,
    "playing": playing.run,
    "following": following.run,
    "replication": replication.run,
    "backlog": backlog.run,
    "scattered": scattered.run,
}
