"""Usage: deltalake_historize.py SNAPSHOT TABLE KEY TIME. Adds a Parquet snapshot to a history, and prints the seconds.

The usual type-2 recipe: find what differs, then close and insert in one merge. Finding it in deltalake's own engine
was faster than a join in PyArrow.
"""

import sys
import time
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder


def sql_time(instant: datetime) -> str:
    """A plain literal would be in nanoseconds, which end in 2262."""
    return f"""arrow_cast('{instant.isoformat()}', 'Timestamp(Microsecond, Some("UTC"))')"""


END_OF_TIME = sql_time(datetime(9999, 12, 31, tzinfo=UTC))


def find_changes(snapshot: str, table: DeltaTable, key: str, schema: pa.Schema) -> pa.Table:
    """New, changed and missing keys: the snapshot's row if there is one, and `to_close` if there is an open one."""
    query = QueryBuilder().register("history", table)
    location = snapshot.replace("'", "''")
    query.execute(f"CREATE EXTERNAL TABLE snapshot STORED AS PARQUET LOCATION '{location}'").read_all()
    differs = " OR ".join(f"(s.{name} IS DISTINCT FROM h.{name})" for name in schema.names)
    changes = query.execute(f"""
        SELECT s.*, h.{key} AS to_close
        FROM snapshot s FULL JOIN (SELECT * FROM history WHERE dl_ts_delimited = {END_OF_TIME}) h ON s.{key} = h.{key}
        WHERE {differs}""")
    # The engine gives string views, which PyArrow cannot filter.
    return pa.table(changes.read_all()).cast(schema.append(schema.field(key).with_name("to_close")))


def historize(snapshot: str, folder: str, key: str, now: datetime) -> None:
    table, schema = DeltaTable(folder), pq.read_schema(snapshot)
    changes = find_changes(snapshot, table, key, schema)
    # A changed key comes twice: once to match its open row, and once to match nothing and so be inserted.
    to_close = changes.select(["to_close"]).drop_null()
    to_insert = changes.filter(changes[key].is_valid()).select(schema.names)
    staged = pa.concat_tables([to_close, to_insert], promote_options="default")
    values = {name: f"s.{name}" for name in schema.names}
    (
        table.merge(staged, f"h.{key} = s.to_close AND h.dl_ts_delimited = {END_OF_TIME}", "s", "h")
        .when_matched_update({"dl_ts_delimited": sql_time(now - timedelta(milliseconds=1))})
        .when_not_matched_insert({**values, "dl_ts_captured": sql_time(now), "dl_ts_delimited": END_OF_TIME})
        .execute()
    )


def main() -> None:
    snapshot, folder, key, now = sys.argv[1:]
    start = time.perf_counter()
    historize(snapshot, folder, key, datetime.fromisoformat(now))
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
