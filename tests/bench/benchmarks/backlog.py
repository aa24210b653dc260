"""Draining a backlog of changes, beside PostgreSQL's own logical subscriber."""

import os
import signal
from collections.abc import Callable
from functools import partial
from itertools import islice
from statistics import median

import psycopg
from psycopg import sql

from bench import mirror, postgres_server
from bench.context import Context
from bench.report import Comparison, Section, Target
from bench.wards import Wards

CHANGES_PER_TRANSACTION = 50


def run(context: Context) -> Section:
    wards, changes = Wards(context.scale.replicated_tables), context.scale.register_keys // 2
    seconds: dict[str, list[float]] = {"Limna": [], "PostgreSQL": []}
    with (
        context.scratch() as scratch,
        postgres_server.serve(scratch, postgres_server.FOR_REPLICATION) as conninfo,
        postgres_server.serve(scratch, postgres_server.FOR_REPLICATION) as peer_conninfo,
        psycopg.connect(conninfo, autocommit=True) as source,
        psycopg.connect(peer_conninfo, autocommit=True) as peer,
    ):
        wards.create(source)
        wards.create(peer)
        source.execute("CREATE PUBLICATION peer FOR ALL TABLES")
        subscribe = sql.SQL("CREATE SUBSCRIPTION peer CONNECTION {} PUBLICATION peer WITH (copy_data = false)")
        peer.execute(subscribe.format(conninfo))
        lake = context.limna.new_lake(scratch)
        mirror.replicate(lake, conninfo)
        with lake.serve() as server:
            mirror.seconds_to_copy(server, len(wards.tables))
            asks: dict[str, Callable[[str], object]] = {
                "Limna": partial(mirror.query, server),
                "PostgreSQL": lambda text: peer.execute(text.encode()).fetchall(),
            }
            [(worker,)] = peer.execute("SELECT pid FROM pg_stat_subscription").fetchall()
            # Both are held alike, so that neither's time includes starting or connecting.
            processes = {"Limna": server.running.pid(), "PostgreSQL": worker}
            try:
                for _ in range(context.scale.repeats):
                    for pid in processes.values():
                        os.kill(pid, signal.SIGSTOP)
                    backlog = list(islice(wards.transactions(20_000), changes // CHANGES_PER_TRANSACTION))
                    for transaction in backlog:
                        source.execute(transaction.sql.encode(), prepare=False)
                    for name, pid in processes.items():
                        os.kill(pid, signal.SIGCONT)
                        has_all = partial(asks[name], backlog[-1].probe)
                        seconds[name].append(mirror.seconds_until("The backlog's end", has_all, 0.1))
            finally:
                for pid in processes.values():
                    os.kill(pid, signal.SIGCONT)
            for name, ask in asks.items():
                mirror.check_equal(name, ask, source, wards.tables)
    comparison = Comparison("seconds", median(seconds["Limna"]), median(seconds["PostgreSQL"]), 2, Target("at most", 1))
    notes = [
        "Both are stopped while the changes are written, and then let go one after the other. The time runs until a "
        "query shows the last transaction.",
        postgres_server.description(),
    ]
    title = f"{changes:,} changes to {len(wards.tables):,} tables"
    return Section(title, ("Limna", "PostgreSQL"), [comparison], notes)
