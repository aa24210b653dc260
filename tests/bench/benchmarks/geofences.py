"""What 10,000 fences take from the rate of intake."""

import time
from contextlib import ExitStack, closing
from functools import partial

import pyarrow.parquet as pq
import shapely

from bench import areas, explain, process
from bench.batches import Batch, read_batches, rows_per_second
from bench.context import Context
from bench.errors import BenchError
from bench.limna_http import Pusher
from bench.measure import Figures, interleaved_medians
from bench.report import Comparison, Section, Target

FENCES = 10_000
BATCH_ROWS = 5000
CLIENT_COUNTS = {"1 client": 1, "4 clients": 4}
TABLE = """
dataObjects.fleet-source.type = StreamDataObject
dataObjects.fleet {
  type = DeltaLakeTableDataObject
  movingPoint { id = mmsi, time = timestamp, lon = lon, lat = lat, maxGap = 10 minutes }
  eventTime.allowedLateness = 10 minutes
}
actions.load-fleet { type = CopyAction, inputId = fleet-source, outputId = fleet }
"""
ACTION = """
dataObjects.events.type = DeltaLakeTableDataObject
actions.watch {
  type = ContinuousQueryAction, inputIds = [fleet, fences], outputId = events
  sql = "SELECT * FROM fence_events('fleet', (SELECT n, ST_GeomFromText(outline) AS geometry FROM fences))"
}
"""
STILL_INSIDE = """
    SELECT CAST(id AS BIGINT) AS mmsi, n FROM events GROUP BY id, n
    HAVING sum(CASE event WHEN 'enter' THEN 1 WHEN 'exit' THEN -1 ELSE 0 END
        * CASE change WHEN 'insert' THEN 1 ELSE -1 END) <> 0
    ORDER BY 1, 2"""
IS_THROUGH = "SELECT count(*) FROM system.feeds WHERE id = 'watch' AND backlog = 0"


def run(context: Context) -> Section:
    batches = read_batches(context.scale.fleet_start.csv_file(context.work), BATCH_ROWS)
    expected, comparisons = _inside_at_the_end(batches[-1]), []
    for label, clients in CLIENT_COUNTS.items():
        sides = {
            f"with fences, {label}": partial(_push, context, batches, clients, expected),
            f"without, {label}": partial(_push, context, batches, clients, None),
        }
        fenced, plain = interleaved_medians(context.scale.repeats, sides).values()
        comparisons += [
            Comparison(f"rows a second, {label}", fenced["rows/s"], plain["rows/s"], 0, Target("at least", 0.5)),
            Comparison("  until acknowledged only", fenced["acknowledged"], plain["acknowledged"], 0),
        ]
    notes = [
        "A continuous action writes the events to a table. The clock stops when it has got through the last fix.",
        f"By those events, {len(expected):,} visits are open at the end. GEOS finds the same from the last fixes.",
    ]
    return Section(
        f"intake beside {FENCES:,} fences of {areas.VERTICES} vertices", ("with fences", "without"), comparisons, notes
    )


def _inside_at_the_end(last: Batch) -> list[list[int]]:
    rows = [line.split(",") for line in last.csv.decode().splitlines()]
    tree = shapely.STRtree(shapely.from_wkt(areas.ragged(FENCES)["outline"].to_pylist()))
    fixes, fences = tree.query(shapely.points([[float(row[2]), float(row[3])] for row in rows]), predicate="intersects")
    return sorted([int(rows[fix][0]), int(fence)] for fix, fence in zip(fixes, fences, strict=True))


def _push(context: Context, batches: list[Batch], clients: int, expected: list[list[int]] | None) -> Figures:
    def wait_for_action() -> None:
        while expected and explain.ask(server.address, IS_THROUGH)[1] != [[1]]:
            time.sleep(0.02)

    with context.scratch() as scratch, ExitStack() as stack:
        lake = context.limna.new_lake(scratch)
        pq.write_table(areas.ragged(FENCES), scratch / "fences.parquet")
        process.run(lake.binary, "import", scratch / "fences.parquet", "--lake", lake.folder)
        lake.configure("fleet", TABLE + (ACTION if expected else ""))
        server = stack.enter_context(lake.serve())
        pushers = [stack.enter_context(closing(Pusher(server.address))) for _ in range(clients)]
        pushers[0].push(batches[0])
        wait_for_action()
        start = time.perf_counter()
        acknowledged = rows_per_second([pusher.push for pusher in pushers], batches[1:])
        wait_for_action()
        seconds = time.perf_counter() - start
        if expected and explain.ask(server.address, STILL_INSIDE)[1] != expected:
            raise BenchError("By the events, other objects are inside the fences than GEOS finds there")
    return {"rows/s": sum(batch.rows for batch in batches[1:]) / seconds, "acknowledged": acknowledged}
