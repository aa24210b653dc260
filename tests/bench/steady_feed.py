"""Sends batches at a steady pace and times their arrival at a subscriber."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np

from bench.batches import Batch, FixKey
from bench.errors import BenchError
from bench.measure import Figures

BATCHES_PER_SECOND = 50
PATIENCE_SECONDS = 10


def time_feed(
    system: str, feed: list[Batch], send: Callable[[Batch], None], deliveries: Iterator[list[FixKey]]
) -> Figures:
    """Fails unless each row arrives exactly once.

    The last batch only marks the end and is not timed: waiting for it gives a late repeat the chance to show.
    `deliveries` should yield an empty list now and then while idle.
    """
    keys = [batch.keys() for batch in feed]
    cancelled = Event()
    received: list[tuple[float, list[FixKey]]] = []
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(_send_steadily, feed, send, cancelled)
        try:
            end_mark, deadline = set(keys[-1]), math.inf
            for delivery in deliveries:
                now = time.perf_counter()
                received.append((now, delivery))
                end_mark.difference_update(delivery)
                if sending.done():
                    deadline = min(deadline, now + PATIENCE_SECONDS)
                if not end_mark or now > deadline:
                    break
        finally:
            cancelled.set()
        sent_at = sending.result()

    _check_exactly_once(system, keys, [delivery for _, delivery in received])
    arrived_at = {key: moment for moment, delivery in received for key in delivery}
    milliseconds = [
        1000 * (max(arrived_at[key] for key in batch) - sent)
        for batch, sent in zip(keys[:-1], sent_at[:-1], strict=True)
    ]
    return {
        "p50, ms": float(np.percentile(milliseconds, 50)),
        "p99, ms": float(np.percentile(milliseconds, 99)),
        # A stall delays the batches behind it before their clocks start. These two show what percentiles then hide.
        "worst, ms": max(milliseconds),
        "batches a second": len(milliseconds) / (sent_at[-1] - sent_at[0]),
    }


def _send_steadily(feed: list[Batch], send: Callable[[Batch], None], cancelled: Event) -> list[float]:
    start, sent_at = time.perf_counter(), []
    for number, batch in enumerate(feed):
        if cancelled.wait(max(0, start + number / BATCHES_PER_SECOND - time.perf_counter())):
            break
        sent_at.append(time.perf_counter())
        send(batch)
    return sent_at


def _check_exactly_once(system: str, sent: list[list[FixKey]], delivered: list[list[FixKey]]) -> None:
    expected, found = (Counter(key for keys in side for key in keys) for side in (sent, delivered))
    if found != expected:
        missing, extra = (expected - found).total(), (found - expected).total()
        raise BenchError(f"{system}'s subscriber missed {missing} rows and got {extra} repeated or unsent ones")
