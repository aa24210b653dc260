"""Whether a record costs more in a longer window."""

import json
import math
from contextlib import closing
from functools import partial

import duckdb

from bench import process
from bench.batches import read_batches
from bench.context import Context
from bench.errors import BenchError
from bench.limna import Lake, Server
from bench.limna_http import Pusher
from bench.measure import Figures, interleaved_medians
from bench.report import Comparison, Section, Target

BATCH_ROWS = 500
COLUMNS = "mmsi % 50 AS squad, count(*) AS fixes, avg(sog) AS mean, max(sog) AS top"


def run(context: Context) -> Section:
    fleet = context.scale.fleet_start
    csv = fleet.csv_file(context.work)
    with context.scratch() as scratch:
        lake = context.limna.new_lake(scratch)
        with lake.serve() as server, closing(Pusher(server.address)) as pusher:
            for batch in read_batches(csv, BATCH_ROWS):
                pusher.push(batch)
            server.running.stop()
        with lake.serve() as server:
            sides = {
                span: partial(_replay, lake, server, span, _by_duckdb(str(csv), span))
                for span in ("1 HOUR", "1 MINUTE")
            }
            hour, minute = (
                own["CPU seconds"] / fleet.rows * 1e9
                for own in interleaved_medians(context.scale.repeats, sides).values()
            )
    notes = [
        f"The server's CPU time to replay {fleet.rows:,} rows in messages of {BATCH_ROWS} to a subscriber.",
        "The query is a count, a mean and a maximum for 50 groups. Its last result is DuckDB's.",
    ]
    return Section(
        "a sliding aggregate",
        ("1 hour", "1 minute"),
        [Comparison("ns a record", hour, minute, 0, Target("at most", 1.5))],
        notes,
    )


def _by_duckdb(csv: str, span: str) -> list[tuple[float, ...]]:
    is_recent = f'"timestamp" > (SELECT max("timestamp") FROM f) - INTERVAL {span}'
    sql = f"SELECT {COLUMNS} FROM f WHERE {is_recent} GROUP BY 1 ORDER BY 1"
    return duckdb.execute(f"WITH f AS (FROM read_csv(?)) {sql}", [csv]).fetchall()


def _replay(lake: Lake, server: Server, span: str, expected: list[tuple[float, ...]]) -> Figures:
    sql, before = f"SELECT ISTREAM {COLUMNS} FROM fleet [PAST {span}] GROUP BY 1", server.running.cpu_seconds()
    printed = process.run(lake.binary, "subscribe", sql, "--from-start", "--until-now", "--lake", lake.folder).output
    seconds = server.running.cpu_seconds() - before
    latest = {row["squad"]: list(row.values()) for row in map(json.loads, printed.splitlines())}
    if not all(math.isclose(a, b, rel_tol=1e-9) for row in expected for a, b in zip(row, latest[row[0]], strict=True)):
        raise BenchError(f"The window of {span} ends with another result than DuckDB's")
    return {"CPU seconds": seconds}
