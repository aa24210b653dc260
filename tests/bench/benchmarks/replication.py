"""The delay of replicating hundreds of tables at a steady rate, and the highest rate that holds."""

from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

import numpy as np
import psycopg

from bench import mirror, postgres_server
from bench.context import Context
from bench.measure import mebibytes
from bench.report import Comparison, Section, Target
from bench.wards import ROWS, Wards

RATE = 2000
HIGHER_RATES = (20_000, 40_000, 60_000, 80_000, 120_000)
AIM_RATE = 20_000
AIM_MILLISECONDS = 1000


def run(context: Context) -> Section:
    wards, seconds = Wards(context.scale.replicated_tables), context.scale.steady_seconds // 2
    with (
        context.scratch() as scratch,
        postgres_server.serve(scratch, postgres_server.FOR_REPLICATION) as conninfo,
        psycopg.connect(conninfo, autocommit=True) as source,
    ):
        wards.create(source)
        lake = context.limna.new_lake(scratch)
        mirror.replicate(lake, conninfo)
        with lake.serve() as server, ThreadPoolExecutor(1) as pool:
            copy_seconds, cpu_before = mirror.seconds_to_copy(server, len(wards.tables)), server.running.cpu_seconds()
            writing = pool.submit(mirror.write_steadily, source, server, wards.transactions(RATE), RATE, seconds)
            resident = []
            while wait([writing], timeout=0.25).not_done:
                resident.append(mebibytes(server.running.resident_bytes()))
            steady, cores = writing.result(), (server.running.cpu_seconds() - cpu_before) / seconds
            files = sum(1 for _ in (lake.folder / "data/tables").glob("*/*.parquet"))
            highest, tried = steady.changes_per_second, []
            for rate in HIGHER_RATES:
                own = mirror.write_steadily(source, server, wards.transactions(rate), rate, context.scale.feed_seconds)
                tried.append(f"{own.changes_per_second:,.0f}: {own.mean_ms:,.0f} and {own.p99_ms:,.0f}")
                if own.p99_ms > AIM_MILLISECONDS:
                    break
                highest = max(highest, own.changes_per_second)
            mirror.check_equal("Limna", partial(mirror.query, server), source, wards.tables)
    fifths = [float(part.mean()) for part in np.array_split(np.array(resident), 5)]
    comparisons = [
        Comparison("mean delay, ms, against the aim", steady.mean_ms, 600, 1, Target("at most", 1)),
        Comparison("p99 delay, ms, at most", steady.p99_ms, AIM_MILLISECONDS, 0, Target("at most", 1)),
        Comparison("p99 of the probes, ms", steady.probed(99), AIM_MILLISECONDS, 1, Target("at most", 1)),
        Comparison("mean MiB, last fifth against fourth", fifths[-1], fifths[-2], 0, Target("at most", 1.1)),
        Comparison("highest rate with p99 under 1 s", highest, AIM_RATE, 0, Target("at least", 0.99)),
    ]
    notes = [
        f"One run. The first copy of {ROWS:,} rows a table took {copy_seconds:.1f} s.",
        "The delay is Limna's own measure of every change. A probe is timed from outside, from a commit until a "
        f"query has answered with its row: {len(steady.probed_ms):,} had a mean of {np.mean(steady.probed_ms):.1f} ms.",
        f"Limna took {cores:.2f} cores. Resident memory by fifths: {', '.join(f'{own:.0f}' for own in fifths)} MiB. "
        f"There were {files:,} data files at the end.",
        f"Mean and p99 in ms, by the changes written a second for {context.scale.feed_seconds} s: {'; '.join(tried)}.",
    ]
    title = f"{len(wards.tables):,} tables at {steady.changes_per_second:,.0f} changes a second for {seconds} s"
    return Section(title, ("measured", "against"), comparisons, notes)
