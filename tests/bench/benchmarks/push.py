"""Durable pushes of JSON batches, against PostgreSQL's COPY into an indexed table."""

from contextlib import ExitStack, closing
from functools import partial

from bench import postgres_fleet, postgres_server
from bench.answers import Answer, check_answer
from bench.batches import Batch, read_batches, rows_per_second
from bench.context import Context
from bench.limna_http import Pusher
from bench.measure import Figures, interleaved_medians, mebibytes
from bench.report import Comparison, Section, Target

BATCH_ROWS = 5000
CLIENT_COUNTS = {"1 client": 1, "4 clients": 4}


def run(context: Context) -> Section:
    postgres_note = postgres_server.description()
    fleet = context.scale.fleet_start
    batches, expected = read_batches(fleet.csv_file(context.work), BATCH_ROWS), fleet.answer()
    comparisons, notes = [], []
    for label, clients in CLIENT_COUNTS.items():
        sides = {
            f"Limna, {label}": partial(_push_to_limna, context, batches, clients, expected),
            f"PostgreSQL, {label}": partial(_copy_to_postgres, context, batches, clients, expected),
        }
        limna, postgres = interleaved_medians(context.scale.repeats, sides).values()
        comparisons.append(
            Comparison(f"rows a second, {label}", limna["rows/s"], postgres["rows/s"], 0, Target("at least", 2))
        )
        notes.append(
            f"With {label}, Limna's server peaked at {limna['peak MiB']:,.0f} MiB "
            f"and answered 429 {limna['refusals']:.0f} times."
        )
    notes += [
        "Both start empty and are timed to the last acknowledgement. Limna is sent JSON Lines. PostgreSQL is sent CSV "
        "by COPY, one transaction a batch, into a table indexed on (mmsi, timestamp).",
        postgres_note,
    ]
    title = f"{fleet.rows:,} rows in durable batches of {BATCH_ROWS:,}"
    return Section(title, ("Limna", "PostgreSQL"), comparisons, notes)


def _push_to_limna(context: Context, batches: list[Batch], clients: int, expected: Answer) -> Figures:
    with context.scratch() as scratch:
        lake = context.limna.new_lake(scratch)
        with lake.serve() as server:
            with ExitStack() as stack:
                pushers = [stack.enter_context(closing(Pusher(server.address))) for _ in range(clients)]
                rate = rows_per_second([pusher.push for pusher in pushers], batches)
            peak_bytes = server.running.stop().peak_bytes
        # Asked of a new process, so that only what reached the disk counts.
        check_answer("Limna", lake.fleet_answer(), expected)
    return {"rows/s": rate, "peak MiB": mebibytes(peak_bytes), "refusals": sum(each.refusals for each in pushers)}


def _copy_to_postgres(context: Context, batches: list[Batch], clients: int, expected: Answer) -> Figures:
    with postgres_server.serve(context.work) as conninfo, ExitStack() as stack:
        connections = [stack.enter_context(postgres_fleet.connect(conninfo)) for _ in range(clients)]
        postgres_fleet.create_table(connections[0])
        rate = rows_per_second([partial(postgres_fleet.copy, connection) for connection in connections], batches)
        check_answer("PostgreSQL", postgres_fleet.answer(connections[0]), expected)
    return {"rows/s": rate}
