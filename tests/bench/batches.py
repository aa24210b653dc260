"""The fleet cut into request bodies, prepared before any clock starts."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path

FixKey = tuple[int, datetime]
"""An object and a time, which no two rows of the fleet share."""


@dataclass(frozen=True)
class Batch:
    """The same rows for PostgreSQL and for Limna."""

    rows: int
    csv: bytes
    ndjson: bytes

    def keys(self) -> list[FixKey]:
        rows = (line.split(",") for line in self.csv.decode().splitlines())
        return [(int(mmsi), datetime.fromisoformat(moment)) for mmsi, moment, *_ in rows]


def read_batches(fleet_csv: Path, rows_each: int, limit: int | None = None) -> list[Batch]:
    batches: list[Batch] = []
    with fleet_csv.open() as file:
        file.readline()
        while len(batches) != limit and (lines := list(islice(file, rows_each))):
            batches.append(Batch(len(lines), "".join(lines).encode(), "".join(map(_json_line, lines)).encode()))
    return batches


def _json_line(csv_line: str) -> str:
    mmsi, moment, lon, lat, sog, cog = csv_line.rstrip().split(",")
    return f'{{"mmsi":{mmsi},"timestamp":"{moment}","lon":{lon},"lat":{lat},"sog":{sog},"cog":{cog}}}\n'


def rows_per_second(senders: Sequence[Callable[[Batch], None]], batches: list[Batch]) -> float:
    """Each sender takes the next unsent batch as soon as its last one is acknowledged."""
    unsent = iter(batches)

    def send_all(send: Callable[[Batch], None]) -> None:
        for batch in unsent:
            send(batch)

    with ThreadPoolExecutor(len(senders)) as pool:
        start = time.perf_counter()
        list(pool.map(send_all, senders))
        seconds = time.perf_counter() - start
    return sum(batch.rows for batch in batches) / seconds
