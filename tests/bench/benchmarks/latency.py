"""The time from a push to its arrival at a subscriber, against PostgreSQL's COPY with NOTIFY."""

from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from functools import partial

from bench import postgres_fleet, postgres_server
from bench.batches import Batch, FixKey, read_batches
from bench.context import Context
from bench.limna_http import Pusher, Subscription
from bench.measure import Figures, interleaved_medians
from bench.report import Comparison, Section
from bench.steady_feed import BATCHES_PER_SECOND, time_feed

BATCH_ROWS = 100


def run(context: Context) -> Section:
    postgres_note = postgres_server.description()
    timed = BATCHES_PER_SECOND * context.scale.feed_seconds
    # Two more than are timed: one opens the stream and one marks the end of the feed.
    opening, *feed = read_batches(context.scale.fleet_start.csv_file(context.work), BATCH_ROWS, limit=timed + 2)
    sides = {
        "Limna": partial(_through_limna, context, opening, feed),
        "PostgreSQL": partial(_through_postgres, context, opening, feed),
    }
    limna, postgres = interleaved_medians(context.scale.repeats, sides).values()
    return Section(
        f"push to subscriber, {BATCHES_PER_SECOND} batches of {BATCH_ROWS} rows a second "
        f"for {context.scale.feed_seconds} s",
        ("Limna", "PostgreSQL"),
        [Comparison(figure, limna[figure], postgres[figure], 1) for figure in limna],
        [
            "From just before a batch is sent until the subscriber has decoded its last row. Each row arrived once.",
            "Limna: server-sent events. PostgreSQL: COPY and NOTIFY in one transaction, to a listener that then "
            "selects the new rows by an indexed serial number.",
            postgres_note,
        ],
    )


def _through_limna(context: Context, opening: Batch, feed: list[Batch]) -> Figures:
    with context.scratch() as scratch, context.limna.new_lake(scratch).serve() as server:
        with closing(Pusher(server.address)) as pusher:
            pusher.push(opening)
            with closing(Subscription(server.address, "SELECT * FROM fleet")) as subscription:
                deliveries = (
                    [(int(row["mmsi"]), datetime.fromisoformat(row["timestamp"])) for row in rows]
                    for rows in subscription.inserts()
                )
                figures = time_feed("Limna", feed, pusher.push, deliveries)
        server.running.stop()
    return figures


def _through_postgres(context: Context, opening: Batch, feed: list[Batch]) -> Figures:
    with (
        postgres_server.serve(context.work) as conninfo,
        postgres_fleet.connect(conninfo) as writer,
        postgres_fleet.connect(conninfo) as listener,
    ):

        def send(batch: Batch) -> None:
            with writer.transaction():
                postgres_fleet.copy(writer, batch)
                writer.execute("NOTIFY fleet")

        postgres_fleet.create_table(writer)
        # With one writer, serial numbers are committed in order, so the listener can resume from the last it saw.
        writer.execute("ALTER TABLE fleet ADD arrival bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY")
        send(opening)
        listener.execute("LISTEN fleet")
        return time_feed("PostgreSQL", feed, send, _notified_rows(listener, last_seen=opening.rows))


def _notified_rows(listener: postgres_fleet.Connection, last_seen: int) -> Iterator[list[FixKey]]:
    select = f"SELECT arrival, {postgres_fleet.COLUMNS} FROM fleet WHERE arrival > %s ORDER BY arrival"
    while True:
        notified = list(listener.notifies(timeout=1, stop_after=1))
        rows = listener.execute(select, [last_seen], binary=True).fetchall() if notified else []
        if rows:
            last_seen = rows[-1][0]
        yield [(mmsi, time) for _, mmsi, time, *_ in rows]
