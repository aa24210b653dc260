"""A PostgreSQL database that is written to at a steady rate, and a lake that replicates it."""

import json
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue
from typing import Any
from urllib.request import urlopen

import numpy as np
import psycopg
from psycopg.conninfo import conninfo_to_dict

from bench.errors import BenchError
from bench.limna import Lake, Server
from bench.limna_http import timed_request

COLUMNS = "id bigint PRIMARY KEY, n integer, price numeric(10, 2), ward text, seen timestamptz"
VALUES = "id, 0, id % 100000 / 100.0, 'ward ' || id % 997, '2026-01-01'::timestamptz + id * interval '1 second'"
UPDATE = "SET n = n + 1, price = price + 0.01, seen = seen + interval '1 minute'"
PATIENCE_SECONDS = 600
PROBES_PER_SECOND = 4

Connection = psycopg.Connection[Any]


@dataclass(frozen=True)
class Transaction:
    sql: str
    changes: int
    probe: str
    """A query that has a row from this transaction on."""


@dataclass(frozen=True)
class Stretch:
    changes_per_second: float
    mean_ms: float
    p99_ms: float
    """The upper end of the histogram's bucket."""
    probed_ms: list[float]

    def probed(self, percent: int) -> float:
        return float(np.percentile(self.probed_ms, percent))


def create_table(source: Connection, name: str, rows: int) -> None:
    fill = f"INSERT INTO {name} SELECT {VALUES} FROM generate_series(0::bigint, {rows - 1}) id"
    source.execute(f"CREATE TABLE {name} ({COLUMNS}); {fill}".encode())


def replicate(lake: Lake, conninfo: str) -> None:
    own = conninfo_to_dict(conninfo)
    lake.configure(
        "mirror",
        f"""connections.db {{
          type = JdbcTableConnection, url = "jdbc:postgresql://127.0.0.1:{own["port"]}/postgres"
          authMode {{ type = BasicAuthMode, user = {own["user"]}, password = "{own["password"]}" }}
        }}
        dataObjects.changes {{ type = StreamDataObject, source {{ type = PostgresSource, connectionId = db }} }}
        dataObjects.db {{ type = TableSetDataObject, prefix = "" }}
        actions.mirror {{ type = ReplicateAction, inputId = changes, outputId = db }}""",
    )


def query(server: Server, sql: str) -> list[tuple[Any, ...]]:
    return [tuple(row.values()) for row in json.loads(timed_request(server.address, "sql", {"sql": sql})[1])]


def seconds_until(what: str, has_happened: Callable[[], object], every: float) -> float:
    start = time.perf_counter()
    while not has_happened():
        if time.perf_counter() - start > PATIENCE_SECONDS:
            raise BenchError(f"{what} did not happen in {PATIENCE_SECONDS} s")
        time.sleep(every)
    return time.perf_counter() - start


def seconds_to_copy(server: Server, tables: int) -> float:
    streaming = "SELECT count(*) FROM system.replicas WHERE state = 'streaming' AND copied > 0"
    return seconds_until("The first copy", lambda: query(server, streaming) == [(tables,)], 0.25)


def sums_sql(table: str) -> str:
    sums = ["count(*)", "sum(id)", "sum(id * n)", "sum(price * 100)", "sum(length(ward))"]
    return f"SELECT {', '.join(f'CAST({own} AS BIGINT) AS s{at}' for at, own in enumerate(sums))} FROM {table}"


def check_equal(system: str, ask: Callable[[str], object], source: Connection, tables: list[str]) -> None:
    for table in tables:
        found, expected = ask(sums_sql(table)), source.execute(sums_sql(table).encode()).fetchall()
        if found != expected:
            raise BenchError(f"{system} has {found} for {table}, and the source {expected}")


def _delay_histogram(server: Server) -> tuple[dict[float, float], float]:
    with urlopen(f"http://{server.address}/metrics") as answer:
        text = answer.read().decode()
    buckets = re.findall(r'^limna_replication_delay_seconds_bucket\{.*le="(.*)"\} (.*)$', text, re.MULTILINE)
    [total] = re.findall(r"^limna_replication_delay_seconds_sum\S* (.*)$", text, re.MULTILINE)
    return {float(end): float(count) for end, count in buckets}, float(total)


def write_steadily(
    source: Connection, server: Server, transactions: Iterator[Transaction], rate: int, seconds: int
) -> Stretch:
    """Returns once Limna has it all. Some commits are timed from outside, until a query shows them."""
    probes: SimpleQueue[tuple[str, float] | None] = SimpleQueue()

    def probe_all() -> list[float]:
        delays = []
        for sql, committed_at in iter(probes.get, None):
            seconds_until("A change's arrival", partial(query, server, sql), 0.005)
            delays.append(1000 * (time.perf_counter() - committed_at))
        return delays

    (before, sum_before), changes, probed = _delay_histogram(server), 0, 0
    with ThreadPoolExecutor(1) as pool:
        probing, start = pool.submit(probe_all), time.perf_counter()
        try:
            while changes < rate * seconds:
                time.sleep(max(0, start + changes / rate - time.perf_counter()))
                transaction = next(transactions)
                source.execute(transaction.sql.encode(), prepare=False)
                changes += transaction.changes
                if changes * PROBES_PER_SECOND >= (probed + 1) * rate:
                    probes.put((transaction.probe, time.perf_counter()))
                    probed += 1
        finally:
            probes.put(None)
        reached, probed_ms = changes / (time.perf_counter() - start), probing.result()
    everything = float("inf")
    seconds_until("The last change", lambda: _delay_histogram(server)[0][everything] - before[everything] >= changes, 1)
    after, sum_after = _delay_histogram(server)
    p99 = min(end for end, count in after.items() if count - before[end] >= 0.99 * changes)
    return Stretch(reached, 1000 * (sum_after - sum_before) / changes, 1000 * p99, probed_ms)
