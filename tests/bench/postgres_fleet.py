"""The fleet's table in PostgreSQL."""

import psycopg

from bench.answers import Answer, answer_sql
from bench.batches import Batch

COLUMNS = 'mmsi, "timestamp", lon, lat, sog, cog'

Connection = psycopg.Connection[psycopg.rows.TupleRow]


def connect(conninfo: str) -> Connection:
    """Outside a `transaction()` block, each statement is one committed transaction."""
    return psycopg.connect(conninfo, autocommit=True)


def create_table(connection: Connection) -> None:
    connection.execute(
        'CREATE TABLE fleet (mmsi integer, "timestamp" timestamptz, lon float8, lat float8, sog float8, cog float8)'
    )
    connection.execute('CREATE INDEX ON fleet (mmsi, "timestamp")')


def copy(connection: Connection, batch: Batch) -> None:
    with connection.cursor() as cursor, cursor.copy(f"COPY fleet ({COLUMNS}) FROM STDIN (FORMAT csv)") as stream:
        stream.write(batch.csv)


def answer(connection: Connection) -> Answer:
    [row] = connection.execute(answer_sql("fleet")).fetchall()
    return Answer(*row)
