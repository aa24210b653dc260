"""The length of all tracks against DuckDB and MEOS, and the bytes that an area and a period read."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pyarrow.parquet as pq
import pymeos
import pymeos_cffi

from bench import explain, fleet, peers
from bench.context import Context
from bench.errors import BenchError
from bench.limna_http import timed_request
from bench.measure import Figures, interleaved_medians
from bench.report import Comparison, Section, Target

TOTAL = "SELECT sum(length(trip)) FROM tracks('fleet')"
EACH = "SELECT length(mpoint(t, lon, lat)) FROM fixes('fleet') GROUP BY id"
SUMS = "SELECT count(*), sum(lon + lat + sog + cog) FROM fixes('fleet')"
HAVERSINE = """
    SELECT sum(2 * 6371008.8 * asin(sqrt(pow(sin(radians(lat - last_lat) / 2), 2)
               + cos(radians(lat)) * cos(radians(last_lat)) * pow(sin(radians(lon - last_lon) / 2), 2))))
    FROM (SELECT lon, lat, lag(lon) OVER own AS last_lon, lag(lat) OVER own AS last_lat
          FROM {} WINDOW own AS (PARTITION BY mmsi ORDER BY timestamp))"""
MEOS_EPOCH = int(datetime(2000, 1, 1, tzinfo=UTC).timestamp())
PLACES = 9


def run(context: Context) -> Section:
    with context.scratch() as scratch, duckdb.connect(scratch / "fleet.duckdb") as database:
        lake = context.limna.new_lake(scratch)
        lake.import_fleet(context.scale.fleet.csv_file(context.work))
        files = f"read_parquet({peers.sql_text(lake.table_folder('fleet') / '*.parquet')})"
        database.execute(f"CREATE TABLE fleet AS SELECT mmsi, timestamp, lon, lat FROM {files}; CHECKPOINT")
        built = _meos_tracks(context.scale.fleet)
        with lake.serve() as server:
            timed_request(server.address, "objects/fleet/profile")
            sides: dict[str, Callable[[], Figures]] = {
                "Limna": partial(_by_limna, server.address),
                "DuckDB, the same files": partial(_by_duckdb, database, files),
                "DuckDB, its own table": partial(_by_duckdb, database, "fleet"),
                "MEOS": partial(_by_meos, built),
            }
            limna, from_files, from_table, meos = interleaved_medians(context.scale.repeats, sides).values()
            skipping = _skipping(server.address, context.scale.fleet, database, lake.table_folder("fleet"))
    # A sphere is off by up to half a per cent.
    for name, other, share in (("MEOS", meos, 1e-7), ("DuckDB", from_files, 5e-3), ("DuckDB", from_table, 5e-3)):
        if abs(limna["km"] / other["km"] - 1) > share:
            raise BenchError(f"Limna's total is {limna['km']} km, and that of {name} {other['km']} km")
    own_rate, meos_rate = (context.scale.fleet.rows / 1e6 / side["length seconds"] for side in (limna, meos))
    half = Target("at most", 0.5)
    comparisons = [
        Comparison("seconds, total; DuckDB on the same files", limna["seconds"], from_files["seconds"], 2, half),
        Comparison("seconds, total; DuckDB on its own table", limna["seconds"], from_table["seconds"], 2, half),
        Comparison("million fixes a second, length alone; MEOS", own_rate, meos_rate, 1, Target("at least", 20)),
        *skipping,
    ]
    notes = [
        "Limna's total is a request to its server. Its `length` alone is that node's time in EXPLAIN ANALYZE, summed "
        "over the threads. MEOS's is `tpoint_length` on tracks that are already built.",
        f"Bytes are those of the worst of {PLACES} places, against the same query on all. Both include all footers.",
    ]
    return Section("tracks of the whole fleet", ("Limna", "peer, or all"), comparisons, notes)


def _by_limna(address: str) -> Figures:
    seconds, [[metres]] = explain.ask(address, TOTAL)
    alone = explain.metric(address, EACH, "ProjectionExec: expr=[length(", "elapsed_compute")
    return {"seconds": seconds, "length seconds": alone, "km": metres / 1000}


def _by_duckdb(database: duckdb.DuckDBPyConnection, source: str) -> Figures:
    start = time.perf_counter()
    [(metres,)] = database.execute(HAVERSINE.format(source)).fetchall()
    return {"seconds": time.perf_counter() - start, "km": metres / 1000}


def _meos_tracks(ships: fleet.Fleet) -> list[object]:
    pymeos.pymeos_initialize("UTC")
    seconds, lon, lat = ships.by_object()
    micros, linear = (seconds - MEOS_EPOCH) * 10**6, pymeos.TInterpolation.LINEAR
    return [
        pymeos_cffi.tpointseq_make_coords(
            x.ctypes.data, y.ctypes.data, 0, t.ctypes.data, len(t), 4326, True, True, True, linear, False
        )
        for t, x, y in zip(micros, lon, lat, strict=True)
    ]


def _by_meos(tracks: list[object]) -> Figures:
    start = time.perf_counter()
    metres = sum(pymeos_cffi.tpoint_length(track) for track in tracks)
    return {"length seconds": time.perf_counter() - start, "km": metres / 1000}


def _skipping(address: str, ships: fleet.Fleet, database: duckdb.DuckDBPyConnection, table: Path) -> list[Comparison]:
    footers = sum(pq.read_metadata(file).serialized_size for file in table.glob("*.parquet"))
    (west, east), (south, north) = fleet.LONGITUDES, fleet.LATITUDES
    sizes = np.array([east - west, north - south, ships.fixes_per_object * fleet.SECONDS_BETWEEN_FIXES]) / 10

    def megabytes(sql: str) -> float:
        return (footers + explain.metric(address, sql, "DataSourceExec", "bytes_scanned")) / 1e6

    of_fixes, of_tracks = [], []
    for low in [west, south, fleet.START] + sizes * np.random.default_rng(fleet.SEED).uniform(0, 9, (PLACES, 3)):
        (x, y, start), (to_x, to_y, end) = low, low + sizes
        period = [f"'{datetime.fromtimestamp(int(second), UTC)}'" for second in (start, end)]
        box, during = f"ST_MakeEnvelope({x}, {y}, {to_x}, {to_y})", " AND ".join(period)
        sql = f"{SUMS} WHERE t BETWEEN {during} AND ST_Intersects({box}, ST_Point(lon, lat))"
        ranges = f"timestamp BETWEEN {during} AND lon BETWEEN {x} AND {to_x} AND lat BETWEEN {y} AND {to_y}"
        [(expected,)] = database.execute(f"SELECT count(*) FROM fleet WHERE {ranges}").fetchall()
        if (found := explain.ask(address, sql)[1][0][0]) != expected:
            raise BenchError(f"Limna counted {found} fixes and DuckDB {expected} in: {sql}")
        of_fixes.append(megabytes(sql))
        of_tracks.append(megabytes(f"SELECT sum(length(trip)) FROM tracks('fleet', {', '.join(period)}, {box}, 1000)"))
    aim, label = Target("at most", 0.05), "MB read for 1% of the area and 10% of the time"
    return [
        Comparison(f"{label}, fixes()", max(of_fixes), megabytes(SUMS), 1, aim),
        Comparison(f"{label}, tracks()", max(of_tracks), megabytes(TOTAL), 1, aim),
    ]
