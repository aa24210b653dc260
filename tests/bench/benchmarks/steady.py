"""Latency and memory over a long stretch at 50,000 fixes a second."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np

from bench import swarm
from bench.context import Context
from bench.errors import BenchError
from bench.limna_http import Pusher, Subscription
from bench.measure import mebibytes
from bench.report import Comparison, Section, Target

AIM_MILLISECONDS = 100
SLIDING = "SELECT ISTREAM count(*), avg(sog) FROM fleet [RANGE 30 SECONDS SLIDE 1 SECOND] GROUP BY mmsi % 10"


def run(context: Context) -> Section:
    seconds, feed = context.scale.steady_seconds, swarm.batches()
    expected = seconds * swarm.BATCHES_PER_SECOND * swarm.WATCHED_PER_BATCH
    arrivals: list[tuple[int, float]] = []
    resident: list[float] = []
    with context.scratch() as scratch, ExitStack() as stack:
        server = stack.enter_context(context.limna.new_lake(scratch).serve())
        pusher = stack.enter_context(closing(Pusher(server.address)))
        swarm.send_steadily(feed, pusher.push, 1)
        # This one is never read.
        stack.enter_context(closing(Subscription(server.address, SLIDING)))
        subscription = stack.enter_context(closing(Subscription(server.address, swarm.LATEST)))
        sending = stack.enter_context(ThreadPoolExecutor(1)).submit(swarm.send_steadily, feed, pusher.push, seconds)
        for rows in subscription.inserts():
            now = time.perf_counter()
            arrivals += [
                (swarm.number_of(row["mmsi"], row["timestamp"]) - swarm.BATCHES_PER_SECOND, now) for row in rows
            ]
            resident.append(mebibytes(server.running.resident_bytes()))
            if len(arrivals) >= expected or (not rows and sending.done()):
                break
        due = sending.result()
    if [number for number, _ in arrivals] != [row // swarm.WATCHED_PER_BATCH for row in range(expected)]:
        raise BenchError("The subscriber did not get each row once and in order")
    p50, p99, worst = np.percentile([1000 * (at - due[number]) for number, at in arrivals], [50, 99, 100])
    fifths = [float(part.mean()) for part in np.array_split(np.array(resident), 5)]
    comparisons = [
        Comparison("p50, ms, against the aim", p50, AIM_MILLISECONDS, 1, Target("at most", 1)),
        Comparison("p99, ms", p99, AIM_MILLISECONDS, 1, Target("at most", 1)),
        Comparison("mean MiB, last fifth against second", fifths[-1], fifths[1], 0, Target("at most", 1.1)),
    ]
    notes = [
        f"One run. From when a batch of {swarm.BATCH_ROWS:,} is due until the subscriber has its row. "
        f"The worst took {worst:.0f} ms.",
        "The query holds each object's latest fix. Another, over 30 seconds, has a subscriber that never reads.",
        f"Resident memory by fifths: {', '.join(f'{own:.0f}' for own in fifths)} MiB.",
    ]
    return Section(f"{swarm.OBJECTS:,} fixes a second for {seconds} s", ("measured", "against"), comparisons, notes)
