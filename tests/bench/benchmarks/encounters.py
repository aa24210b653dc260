"""Whether finding the pairs that meet costs ten times as much for ten times the objects at the same density."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyproj import Geod

from bench import explain, fleet, process
from bench.context import Context
from bench.errors import BenchError
from bench.limna_http import timed_request
from bench.measure import Figures, interleaved_medians
from bench.report import Comparison, Section, Target

SCENE_OBJECTS = 500
COPIES = 10
DEGREES_APART = 24
METRES = 500
DOUBT_METRES = 0.5
"""The check looks only twice a second."""
QUERY = f"""
    SELECT CAST(a.id AS INT) AS a, CAST(b.id AS INT) AS b
    FROM tracks('{{0}}') a JOIN tracks('{{0}}') b ON eDwithin(a.trip, b.trip, {METRES}) AND a.id < b.id"""

Pairs = set[tuple[int, int]]


def run(context: Context) -> Section:
    seconds, lon, lat = context.scale.fleet.by_object()
    # Those that start nearest to one corner of the fleet's sea.
    across = np.maximum(lon[:, 0] - fleet.LONGITUDES[0], lat[:, 0] - fleet.LATITUDES[0])
    scene = np.argsort(across)[:SCENE_OBJECTS]
    seconds, lon, lat = seconds[scene], lon[scene], lat[scene]
    sure, possible = _brute_force(seconds, lon, lat)
    with context.scratch() as scratch:
        lake = context.limna.new_lake(scratch)
        for copies in (1, COPIES):
            columns = {
                "mmsi": np.tile(np.arange(copies * SCENE_OBJECTS), lon.shape[1]),
                "timestamp": np.tile(seconds.T, copies).ravel().astype("datetime64[s]"),
                "lon": np.hstack([lon.T - 96 + copy * DEGREES_APART for copy in range(copies)]).ravel(),
                "lat": np.tile(lat.T, copies).ravel(),
            }
            pq.write_table(pa.table(columns), scratch / f"fleet{copies}.parquet")
            process.run(lake.binary, "import", scratch / f"fleet{copies}.parquet", "--lake", lake.folder)
        with lake.serve() as server:
            sides = {}
            for copies in (1, COPIES):
                timed_request(server.address, f"objects/fleet{copies}/profile")
                sides[f"{copies * SCENE_OBJECTS:,} objects"] = partial(_measure, server.address, copies, sure, possible)
            few, many = interleaved_medians(context.scale.repeats, sides).values()
    comparisons = [
        Comparison("seconds", many["seconds"], few["seconds"], 2, Target("at most", 1.25 * COPIES)),
        Comparison("encounters", many["encounters"], few["encounters"], 0),
    ]
    notes = [f"The larger fleet is {COPIES} copies of the smaller, side by side. NumPy tries each pair of that."]
    return Section(f"pairs that come within {METRES} m", (list(sides)[1], next(iter(sides))), comparisons, notes)


def _measure(address: str, copies: int, sure: Pairs, possible: Pairs) -> Figures:
    seconds, rows = explain.ask(address, QUERY.format(f"fleet{copies}"))
    for first in range(0, copies * SCENE_OBJECTS, SCENE_OBJECTS):
        found = {(min(row) - first, max(row) - first) for row in rows if 0 <= row[0] - first < SCENE_OBJECTS}
        if not sure <= found <= possible:
            raise BenchError(f"Limna missed the pairs {sure - found}, and should not have {found - possible}")
    return {"seconds": seconds, "encounters": len(rows)}


def _brute_force(seconds: fleet.Integers, lon: fleet.Doubles, lat: fleet.Doubles) -> tuple[Pairs, Pairs]:
    """The pairs that surely meet, and those that may."""
    first, last = seconds[:, 0], seconds[:, -1]
    sure, possible, earth = set(), set(), Geod(ellps="WGS84")
    for a in range(len(lon)):
        near = (np.abs(lon[a + 1 :] - lon[a]) + np.abs(lat[a + 1 :] - lat[a])).min(axis=1) < 0.05
        for b in map(int, a + 1 + np.flatnonzero(near)):
            end = min(last[a], last[b])
            times = np.append(np.arange(max(first[a], first[b]), end, 0.5), end)
            x, y, other_x, other_y = (np.interp(times, seconds[n], axis[n]) for n in (a, b) for axis in (lon, lat))
            close = np.abs(x - other_x) + np.abs(y - other_y) < 0.02
            least = np.min(earth.inv(x[close], y[close], other_x[close], other_y[close])[2], initial=np.inf)
            sure |= {(a, b)} if least <= METRES - DOUBT_METRES else set()
            possible |= {(a, b)} if least <= METRES + DOUBT_METRES else set()
    return sure, possible
