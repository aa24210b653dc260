"""Updates all over one large replicated table, and what they cost a scan of it."""

import random
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from statistics import median

import psycopg

from bench import mirror, postgres_server
from bench.context import Context
from bench.limna_http import timed_request
from bench.measure import mebibytes
from bench.report import Comparison, Section, Target

RATE = 2000
UPDATES_PER_TRANSACTION = 10
QUIET_SCANS = 15
SCAN = {"sql": "SELECT n > 0, count(*), sum(price), max(seen) FROM big GROUP BY 1"}


def updates(rows: int) -> Iterator[mirror.Transaction]:
    chance, counts = random.Random(1), Counter[int]()
    while True:
        ids = chance.sample(range(rows), UPDATES_PER_TRANSACTION)
        counts.update(ids)
        yield mirror.Transaction(
            f"UPDATE big {mirror.UPDATE} WHERE id = ANY('{{{','.join(map(str, ids))}}}')",
            len(ids),
            f"SELECT 1 FROM big WHERE id = {ids[0]} AND n >= {counts[ids[0]]}",
        )


def run(context: Context) -> Section:
    rows, seconds = context.scale.fleet.rows, context.scale.steady_seconds // 5
    with (
        context.scratch() as scratch,
        postgres_server.serve(scratch, postgres_server.FOR_REPLICATION) as conninfo,
        psycopg.connect(conninfo, autocommit=True) as source,
    ):
        mirror.create_table(source, "big", rows)
        source.execute("VACUUM ANALYZE big")
        lake = context.limna.new_lake(scratch)
        mirror.replicate(lake, conninfo)
        copy = lake.run()
        with lake.serve() as server, ThreadPoolExecutor(1) as pool:
            mirror.seconds_until("The start", lambda: mirror.query(server, "SELECT slot FROM system.replication"), 0.1)
            quiet, busy = [], []
            # At the pace of the others, since a scan right after another finds its memory and caches warm.
            for _ in range(QUIET_SCANS):
                time.sleep(1)
                quiet.append(timed_request(server.address, "sql", SCAN)[0])
            writing = pool.submit(mirror.write_steadily, source, server, updates(rows), RATE, seconds)
            while wait([writing], timeout=1).not_done:
                busy.append(timed_request(server.address, "sql", SCAN)[0])
            stretch, resident = writing.result(), mebibytes(server.running.resident_bytes())
            mirror.check_equal("Limna", partial(mirror.query, server), source, ["big"])
    comparisons = [
        Comparison("a scan, ms, against a quiet one", median(busy), median(quiet), 0, Target("at most", 2)),
        Comparison("the same in the last quarter", median(busy[len(busy) * 3 // 4 :]), median(quiet), 0),
        Comparison("p99 delay, ms, at most, against the aim", stretch.p99_ms, 1000, 0, Target("at most", 1)),
        Comparison("p99 of the probes, ms", stretch.probed(99), 1000, 0, Target("at most", 1)),
    ]
    notes = [
        f"One run, with a scan each second. The mean delay was {stretch.mean_ms:.0f} ms, and Limna held "
        f"{resident:.0f} MiB at the end.",
        f"The first copy took {copy.seconds:.1f} s and {mebibytes(copy.peak_bytes):.0f} MiB.",
    ]
    title = f"{stretch.changes_per_second:,.0f} updates a second to {rows:,} rows for {seconds} s"
    return Section(title, ("measured", "against"), comparisons, notes)
