"""Whether the map slows down or grows with the size of a table, and its frames beside deck.gl's."""

from functools import partial

import duckdb

from bench import peers, process
from bench.context import Context
from bench.limna import Lake
from bench.measure import Figures, interleaved_medians
from bench.report import Comparison, Section, Target

OBJECTS, SECONDS_BETWEEN_FIXES = 5000, 30
RACED_FIXES = 1_000_000

ROWS = f"""
    SELECT 200000000 + ship AS mmsi, to_timestamp(1717200000 + fix * {SECONDS_BETWEEN_FIXES}) AS timestamp,
           round(-45 + hash(ship) % 10000 / 1000 + 0.4 * sin(angle) + 0.03 * sin(7 * angle), 5) AS lon,
           round(30 + hash(ship, 1) % 10000 / 1600 + 0.3 * cos(angle), 5) AS lat
    FROM (SELECT i % {OBJECTS} AS ship, i // {OBJECTS} AS fix, ship + fix / (150 + ship % 100) AS angle
          FROM range({{}}) AS numbers(i))"""
"""Each ship sails a wavy ring of its own at 10 to 20 knots. A smaller table is the first rows of a larger one."""


def run(context: Context) -> Section:
    sizes = small, large = context.scale.map_fixes
    with context.scratch() as scratch:
        lake = context.limna.new_lake(scratch)
        for rows in {*sizes, RACED_FIXES}:
            duckdb.execute(f"COPY ({ROWS.format(rows)}) TO {peers.sql_text(scratch / f't{rows}.parquet')}")
            process.run(lake.binary, "import", scratch / f"t{rows}.parquet", "--lake", lake.folder)
        # A server profiles each new table once, by itself.
        process.run(lake.binary, "sql", "SELECT count(*) FROM system.profiles", "--lake", lake.folder)
        sides = {
            f"{rows:,} fixes": partial(_measure, lake, "open", rows, str(rows // OBJECTS * SECONDS_BETWEEN_FIXES))
            for rows in sizes
        }
        of_small, of_large = interleaved_medians(context.scale.repeats, sides).values()
        race = _measure(lake, "race", RACED_FIXES, "")
    lines = (
        ("first", "ms to the first frame", Target("at most", 3)),
        ("seek", "ms for a seek", Target("at most", 3)),
        ("early", "ms for a seek before all is counted", None),
        ("counted", "ms until all is counted", None),
        ("memory", "MiB of the page", Target("at most", 1.5)),
    )
    comparisons = [Comparison(label, of_large[name], of_small[name], 0, target) for name, label, target in lines]
    frames = Comparison("ms a frame, against deck.gl", race["frame"], race["peer frame"], 1, Target("at most", 1))
    notes = [
        "Chromium at 1440 by 900, rendering in software. Each run has a new server and a new browser. A seek ends "
        f"when all {OBJECTS:,} ships and their trails are drawn.",
        f"The race is one run over {RACED_FIXES:,} fixes, with the same camera and trails of 15 minutes. The pictures "
        "must agree, and Limna must have played 90% of the time rather than wait for fixes.",
    ]
    return Section("the map in a browser", (f"{large:,} fixes", f"{small:,} fixes"), [*comparisons, frames], notes)


def _measure(lake: Lake, job: str, rows: int, amount: str) -> Figures:
    with lake.serve() as server:
        return server.measure_in_browser("map.ts", job, f"t{rows}", amount)
