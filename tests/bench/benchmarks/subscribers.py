"""What 200 subscribers to one query cost the server, against one."""

import selectors
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from urllib.parse import quote

from bench import swarm
from bench.context import Context
from bench.errors import BenchError
from bench.limna_http import PATIENCE_SECONDS, Pusher
from bench.measure import Figures, interleaved_medians
from bench.report import Comparison, Section, Target

MANY = 200


def run(context: Context) -> Section:
    sides = {f"{count} subscribers": partial(_serve, context, count) for count in (MANY, 1)}
    many, one = interleaved_medians(context.scale.repeats, sides).values()
    return Section(
        f"subscribers to 100 rows a second, out of {swarm.OBJECTS:,}",
        (f"{MANY} subscribers", "1 subscriber"),
        [Comparison("the server's CPU, % of a core", many["CPU %"], one["CPU %"], 1, Target("at most", 2))],
        ["That includes intake. The query holds each object's latest fix. Every subscriber got each of its rows once."],
    )


def _subscribe(address: str) -> socket.socket:
    host, port = address.split(":")
    connection = socket.create_connection((host, int(port)), timeout=PATIENCE_SECONDS)
    connection.sendall(f"GET /api/v1/subscribe?sql={quote(swarm.LATEST)} HTTP/1.1\r\nHost: {address}\r\n\r\n".encode())
    if not connection.recv(4096).startswith(b"HTTP/1.1 200"):
        raise BenchError("subscribing was refused")
    return connection


def _serve(context: Context, subscribers: int) -> Figures:
    seconds, feed = context.scale.feed_seconds, swarm.batches()
    expected = seconds * swarm.BATCHES_PER_SECOND * swarm.WATCHED_PER_BATCH
    with context.scratch() as scratch, ExitStack() as stack:
        server = stack.enter_context(context.limna.new_lake(scratch).serve())
        pusher, selector = (
            stack.enter_context(closing(Pusher(server.address))),
            stack.enter_context(selectors.DefaultSelector()),
        )
        swarm.send_steadily(feed, pusher.push, 1)
        connections = [stack.enter_context(_subscribe(server.address)) for _ in range(subscribers)]
        for number, connection in enumerate(connections):
            selector.register(connection, selectors.EVENT_READ, number)
        rows, before = [0] * subscribers, server.running.cpu_seconds()
        sending = stack.enter_context(ThreadPoolExecutor(1)).submit(swarm.send_steadily, feed, pusher.push, seconds)
        while (ready := selector.select(1)) or not sending.done():
            for key, _ in ready:
                rows[key.data] += connections[key.data].recv(2**16).count(b"{")
        sending.result()
        if rows != [expected] * subscribers:
            raise BenchError(f"Subscribers got from {min(rows)} to {max(rows)} rows, and not {expected}")
        return {"CPU %": 100 * (server.running.cpu_seconds() - before) / seconds}
