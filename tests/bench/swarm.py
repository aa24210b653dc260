"""50,000 objects that each report once a second, for as long as is wanted."""

import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

import numpy as np

from bench import fleet
from bench.batches import Batch

OBJECTS = 50_000
BATCH_ROWS = 1000
BATCHES_PER_SECOND = OBJECTS // BATCH_ROWS
WATCHED_PER_BATCH = 2
LATEST = f"""
    SELECT ISTREAM mmsi, timestamp, lon, lat FROM fleet [PARTITION BY mmsi LAST 1]
    WHERE mmsi % {BATCH_ROWS // WATCHED_PER_BATCH} = 0"""
"""Holds the latest fix of every object, and gives 100 rows a second."""


def batches() -> Iterator[Batch]:
    random = np.random.default_rng(fleet.SEED)
    places = zip(random.uniform(*fleet.LONGITUDES, OBJECTS), random.uniform(*fleet.LATITUDES, OBJECTS), strict=True)
    lines = [
        f'{{"mmsi":{mmsi},"timestamp":"@","lon":{lon:.5f},"lat":{lat:.5f},"sog":{mmsi % 300 / 10}}}\n'
        for mmsi, (lon, lat) in enumerate(places)
    ]
    bodies = ["".join(lines[start : start + BATCH_ROWS]).encode() for start in range(0, OBJECTS, BATCH_ROWS)]
    for second in range(fleet.START, 2**62):
        stamp = datetime.fromtimestamp(second, UTC).isoformat().encode()
        yield from (Batch(BATCH_ROWS, b"", body.replace(b"@", stamp)) for body in bodies)


def number_of(mmsi: int, timestamp: str) -> int:
    """Of the batch that a fix came in."""
    return (int(datetime.fromisoformat(timestamp).timestamp()) - fleet.START) * BATCHES_PER_SECOND + mmsi // BATCH_ROWS


def send_steadily(feed: Iterator[Batch], send: Callable[[Batch], None], seconds: int) -> list[float]:
    """Gives the time at which each was due, so that a stall counts against all that it delays."""
    start = time.perf_counter() + 0.05
    due = [start + number / BATCHES_PER_SECOND for number in range(seconds * BATCHES_PER_SECOND)]
    for moment, batch in zip(due, feed, strict=False):
        time.sleep(max(0, moment - time.perf_counter()))
        send(batch)
    return due
