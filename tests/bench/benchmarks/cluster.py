"""A scheduler and two workers against one process, on the same cores and the same files."""

import math
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from urllib.request import urlopen

import pyarrow.parquet as pq

from bench import areas, explain, process
from bench.benchmarks import fences, tracks
from bench.context import Context
from bench.errors import BenchError
from bench.limna import Lake, Server
from bench.limna_http import timed_request
from bench.measure import Figures, interleaved_medians, mebibytes
from bench.report import Comparison, Section

WORKERS = 2
QUERIES = {
    "a few rows, for the fixed cost": "SELECT sum(n) FROM fences",
    "a grouping scan": "SELECT mmsi, count(*), max(sog), avg(lat) FROM fleet GROUP BY 1 ORDER BY 1",
    "the length of all tracks": tracks.TOTAL,
    "the fence join": fences.QUERY,
}
ACTION = """
    dataObjects.moving.type = DeltaLakeTableDataObject
    actions.keep { type = CopyAction, inputId = fleet, outputId = moving
      transformer.sqlCode = "select *, sog * 1.852 as kmh from fleet where sog > 1" }"""

Rows = list[list[Any]]


def _address(running: process.Running) -> str:
    words = running.read_line().split()
    if not words:
        raise running.failure("did not start")
    return words[-1]


@contextmanager
def _cluster(lake: Lake, cores: int) -> Iterator[list[process.Running]]:
    with ExitStack() as stack:
        scheduler = stack.enter_context(process.start(lake.binary, "cluster", "scheduler", "--listen", "127.0.0.1:0"))
        address = _address(scheduler)
        options = ["--scheduler", address, "--cores", str(cores), "--scratch", str(lake.folder.parent)]
        workers = [
            stack.enter_context(process.start(lake.binary, "cluster", "worker", *options, "--lake", lake.folder))
            for _ in range(WORKERS)
        ]
        for worker in workers:
            _address(worker)
        settings = f'cluster {{ scheduler = "{address}", threshold = 1, partitions = {2 * WORKERS * cores} }}'
        (lake.folder / "hosting.conf").write_text(settings)
        yield workers


def _shuffled_bytes(server: Server) -> float:
    with urlopen(f"http://{server.address}/metrics") as answer:
        lines = answer.read().decode().splitlines()
    return sum(float(line.split()[1]) for line in lines if line.startswith("limna_cluster_shuffled_bytes_total"))


def _run_action(server: Server) -> tuple[float, Rows]:
    start = time.perf_counter()
    _, events = timed_request(server.address, "runs", {"feedSel": "ids:keep"})
    seconds = time.perf_counter() - start
    if b'"failed"' in events:
        raise BenchError(f"the action failed: {events.decode()}")
    return seconds, []


def _measure(
    work: Callable[[Server], tuple[float, Rows]], server: Server, workers: list[process.Running], answers: list[Rows]
) -> Figures:
    def counters() -> list[float]:
        return [_shuffled_bytes(server), sum(own.cpu_seconds() for own in workers)]

    before = counters()
    seconds, rows = work(server)
    shuffled, of_workers = (now - then for now, then in zip(counters(), before, strict=True))
    answers.append(rows)
    return {"seconds": seconds, "MiB shuffled": mebibytes(int(shuffled)), "workers' seconds": of_workers}


def _check(label: str, answers: list[Rows]) -> None:
    first, *others = ([value for row in rows for value in row] for rows in answers)
    # Doubles are summed in another order.
    if any(len(own) != len(first) or not all(map(partial(math.isclose, rel_tol=1e-9), own, first)) for own in others):
        raise BenchError(f"the cluster and one process differ on {label}")


def _asking(sql: str) -> Callable[[Server], tuple[float, Rows]]:
    return lambda server: explain.ask(server.address, sql)


def run(context: Context) -> Section:
    cores, comparisons, notes = max(1, (os.cpu_count() or 1) // WORKERS), [], []
    with context.scratch() as scratch:
        alone, outlines = context.limna.new_lake(scratch), scratch / "fences.parquet"
        alone.import_fleet(context.scale.fleet.csv_file(context.work))
        pq.write_table(areas.ragged(fences.FENCES), outlines)
        process.run(alone.binary, "import", outlines, "--lake", alone.folder)
        alone.configure("keep", ACTION)
        with alone.serve() as server:
            timed_request(server.address, "objects/fleet/profile")
            server.running.stop()
        lake = Lake(alone.binary, shutil.copytree(alone.folder, scratch / "with-cluster"))
        with _cluster(lake, cores) as workers, lake.serve() as server, alone.serve() as peer:
            works = {label: _asking(sql) for label, sql in QUERIES.items()} | {"an action that writes": _run_action}
            for label, work in works.items():
                answers: list[Rows] = []
                sides = {
                    "cluster": partial(_measure, work, server, workers, answers),
                    "one process": partial(_measure, work, peer, [], answers),
                }
                own, other = interleaved_medians(2 * context.scale.repeats + 1, sides).values()
                _check(label, answers)
                comparisons.append(Comparison(f"seconds, {label}", own["seconds"], other["seconds"], 3))
                shuffled, busy = own["MiB shuffled"], own["workers' seconds"]
                notes.append(
                    f"For {label}, {shuffled:.2f} MiB were shuffled, and the workers took {busy:.2f} core-seconds."
                )
            written = "SELECT count(*), sum(kmh), sum(lon) FROM moving"
            _check("the action's rows", [explain.ask(own.address, written)[1] for own in (server, peer)])
    title = f"{WORKERS} workers with {cores} of this machine's cores each, on {context.scale.fleet.rows:,} fixes"
    return Section(title, ("cluster", "one process"), comparisons, notes)
