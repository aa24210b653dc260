"""Whether the grid's first page takes longer in a table with a hundred times the rows."""

import json
import time
from functools import partial
from pathlib import Path
from statistics import median

import duckdb
import pyarrow as pa

from bench import peers, process
from bench.context import Context
from bench.errors import BenchError
from bench.limna_http import timed_request
from bench.measure import Figures, interleaved_medians
from bench.report import Comparison, Section, Target
from bench.tables import check_rows

PAGE_ROWS = 10_001
"""The grid asks for one more than it shows, to know whether there is a next page."""
ASKED = 20

ROWS = """
    SELECT 200000000 + i % 5000 AS mmsi, to_timestamp(1717200000 + i // 5000 * 30) AS timestamp,
           round(-55 + i % 5000 * 0.007 + i // 5000 * 0.0001, 5)::DOUBLE AS lon,
           round(20 + i % 4999 * 0.005, 5)::DOUBLE AS lat, (hash(i) % 220 / 10)::DOUBLE AS sog,
           ['cargo', 'ferry', 'tanker'][1 + i % 3] AS kind
    FROM range({}) AS numbers(i)"""


def run(context: Context) -> Section:
    sizes = small, large = context.scale.grid_rows
    with context.scratch() as scratch:
        lake = context.limna.new_lake(scratch)
        for rows in sizes:
            duckdb.execute(f"COPY ({ROWS.format(rows)}) TO {peers.sql_text(scratch / f't{rows}.parquet')}")
            process.run(lake.binary, "import", scratch / f"t{rows}.parquet", "--lake", lake.folder)
        with lake.serve() as server:
            profiles = {rows: timed_request(server.address, f"objects/t{rows}/profile")[0] / 1000 for rows in sizes}
            sides = {f"{rows:,} rows": partial(_measure, server.address, scratch, rows) for rows in sizes}
            of_small, of_large = interleaved_medians(context.scale.repeats, sides).values()
    comparisons = [
        Comparison(
            f"ms, {name}", of_large[name], of_small[name], 1, Target("at most", 2) if name == "first page" else None
        )
        for name in of_large
    ]
    comparisons.append(Comparison("seconds, first profile", profiles[large], profiles[small], 2))
    notes = [
        f"A page is {PAGE_ROWS:,} rows as Arrow, and its figure the median of {ASKED}. The grid asks for the count and "
        "the profile once the rows are shown. DuckDB reads the original file in process, and the rows must agree."
    ]
    return Section("pages of the grid", (f"{large:,} rows", f"{small:,} rows"), comparisons, notes)


def _measure(address: str, scratch: Path, rows: int) -> Figures:
    def page(options: str, order: str, asked: int) -> tuple[float, float]:
        path = f"objects/t{rows}/rows?format=arrow&limit={PAGE_ROWS}&{options}"
        answers = [timed_request(address, path) for _ in range(asked)]
        with duckdb.connect() as connection:
            start = time.perf_counter()
            sql = f"FROM {peers.sql_text(scratch / f't{rows}.parquet')} {order} LIMIT {PAGE_ROWS}"
            expected = connection.sql(sql).to_arrow_table()
            peer_millis = 1000 * (time.perf_counter() - start)
        check_rows("Limna", pa.ipc.open_stream(answers[0][1]).read_all(), expected)
        return median(millis for millis, _ in answers), peer_millis

    first, peer_first = page("descending=true", "", ASKED)
    by_speed, peer_by_speed = page("sort=sog&descending=true", "ORDER BY sog DESC, mmsi, timestamp", 1)
    count, counted = timed_request(address, "sql", {"sql": f"SELECT count(*) AS n FROM as_of('t{rows}', 0)"})
    if json.loads(counted) != [{"n": rows}]:
        raise BenchError(f"Limna counted {counted!r} in {rows} rows")
    return {
        "first page": first,
        "the same by DuckDB": peer_first,
        "count": count,
        "stored profile": timed_request(address, f"objects/t{rows}/profile")[0],
        "sorted page": by_speed,
        "sorted page by DuckDB": peer_by_speed,
    }
